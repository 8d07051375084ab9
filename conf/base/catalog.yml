# Heavy artifacts live in the store, named by a fingerprint of what made them. Each node's output is
# a versioned manifest of them, which loads as a list of lazy handles.
_store: &store
  path: ${globals:root}/store
  credentials: stores

_manifest: &manifest
  type: floodwatch.pipelines.datasets.ManifestDataset
  versioned: true
  store: *store

_files: &files
  type: floodwatch.pipelines.datasets.FilesDataset
  path: ${globals:root}/08_reporting
  credentials: stores
  metadata: {kedro-viz: {layer: reporting}}

store:
  <<: *store
  type: floodwatch.pipelines.datasets.StoreDataset

datasets:
  <<: *manifest
  filepath: ${globals:root}/02_intermediate/datasets.json
  metadata: {kedro-viz: {layer: intermediate}}

tables:
  <<: *manifest
  filepath: ${globals:root}/03_primary/tables.json
  metadata: {kedro-viz: {layer: primary}}

second_tables:
  <<: *manifest
  filepath: ${globals:root}/03_primary/second_tables.json
  metadata: {kedro-viz: {layer: primary}}

folds:
  <<: *manifest
  filepath: ${globals:root}/04_feature/folds.json
  metadata: {kedro-viz: {layer: feature}}

audits:
  <<: *manifest
  filepath: ${globals:root}/04_feature/audits.json
  metadata: {kedro-viz: {layer: feature}}

selections:
  <<: *manifest
  filepath: ${globals:root}/05_model_input/selections.json
  metadata: {kedro-viz: {layer: model_input}}

balances:
  <<: *manifest
  filepath: ${globals:root}/05_model_input/balances.json
  metadata: {kedro-viz: {layer: model_input}}

"{model}_trials":
  <<: *manifest
  filepath: ${globals:root}/06_models/{model}.json
  optional: true
  metadata: {kedro-viz: {layer: models}}

"{gan}_generators":
  <<: *manifest
  filepath: ${globals:root}/05_model_input/{gan}_generators.json
  optional: true
  metadata: {kedro-viz: {layer: model_input}}

"{gan}_rows":
  <<: *manifest
  filepath: ${globals:root}/05_model_input/{gan}_rows.json
  metadata: {kedro-viz: {layer: model_input}}

augmented_tables:
  <<: *manifest
  filepath: ${globals:root}/07_model_output/augmented_tables.json
  metadata: {kedro-viz: {layer: model_output}}

qualities:
  <<: *manifest
  filepath: ${globals:root}/07_model_output/qualities.json
  metadata: {kedro-viz: {layer: model_output}}

trials:
  <<: *manifest
  filepath: ${globals:root}/07_model_output/trials.json
  metadata: {kedro-viz: {layer: model_output}}

other_trials:
  <<: *manifest
  filepath: ${globals:root}/07_model_output/other_trials.json
  metadata: {kedro-viz: {layer: model_output}}

# Those behind the report, with the ones that lost a search. `floodwatch clean` keeps them.
reported_trials:
  <<: *manifest
  filepath: ${globals:root}/07_model_output/reported_trials.json
  metadata: {kedro-viz: {layer: reporting}}

timings:
  <<: *manifest
  filepath: ${globals:root}/07_model_output/timings.json
  metadata: {kedro-viz: {layer: model_output}}

challenges:
  <<: *manifest
  filepath: ${globals:root}/07_model_output/challenges.json
  metadata: {kedro-viz: {layer: model_output}}

curves:
  <<: *manifest
  filepath: ${globals:root}/07_model_output/curves.json
  metadata: {kedro-viz: {layer: model_output}}

findings:
  type: MemoryDataset
  copy_mode: assign

ingest_summary:
  <<: *files
  owns: [ingest.json, rejected_rows.csv, "*/ingest.json", "*/rejected_rows.csv"]

audit_summary:
  <<: *files
  owns: [audit.json, "*/audit.json"]

augmented_files:
  <<: *files
  owns: []

results:
  type: floodwatch.pipelines.datasets.SpreadsheetDataset
  filepath: ${globals:root}/08_reporting/results.csv
  credentials: stores
  metadata: {kedro-viz: {layer: reporting}}

report:
  <<: *files
  owns: [report.html, settings.yml, tables/*/*.csv, tables/*/*.tex, predictions/*/*.parquet]

detector:
  type: floodwatch.pipelines.datasets.FilesDataset
  path: ${globals:root}/09_detector
  credentials: stores
  marker: detector.json
  owns: [detector.json, model.*, model_card.md, example.c]
  metadata: {kedro-viz: {layer: detector}}

score_figure:
  type: floodwatch.pipelines.datasets.FigureDataset
  filepath: ${globals:root}/08_reporting/scores.json
  credentials: stores
  metadata: {kedro-viz: {layer: reporting}}
