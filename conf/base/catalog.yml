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
  type: floodwatch.pipelines.output_folders.FilesDataset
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
  shelf: trials/{model}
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

controls:
  <<: *manifest
  filepath: ${globals:root}/07_model_output/controls.json
  optional: true
  metadata: {kedro-viz: {layer: model_output}}

findings:
  type: MemoryDataset
  copy_mode: assign

ingest_summary:
  <<: *files
  listing: ${globals:root}/store/published/ingest_summary.json
  known: {ingest.json: rows_read, rejected_rows.csv: "file,line,reason"}

audit_summary:
  <<: *files
  listing: ${globals:root}/store/published/audit_summary.json
  known: {audit.json: excluded}

augmented_files:
  <<: *files
  listing: ${globals:root}/store/published/augmented_files.json
  keep_earlier: true

results:
  type: floodwatch.pipelines.datasets.SpreadsheetDataset
  filepath: ${globals:root}/08_reporting/results.csv
  credentials: stores
  metadata: {kedro-viz: {layer: reporting}}

report:
  <<: *files
  listing: ${globals:root}/store/published/report.json
  known: {report.html: floodwatch report, settings.yml: keep_leaks}

detector:
  type: floodwatch.pipelines.output_folders.FilesDataset
  path: ${globals:root}/09_detector
  credentials: stores
  marker: detector.json
  listing: ${globals:root}/store/published/detector.json
  known:
    detector.json: trained_on
    model.safetensors: encoder.source
    model_card.md: "# Detector:"
    model.onnx: floodwatch
    model.c: floodwatch
    model.h: floodwatch
    example.c: floodwatch
  metadata: {kedro-viz: {layer: detector}}

score_figure:
  type: floodwatch.pipelines.datasets.FigureDataset
  filepath: ${globals:root}/08_reporting/scores.json
  credentials: stores
  metadata: {kedro-viz: {layer: reporting}}
