# Heavy results live in the store, each named by a fingerprint of what made it. A node's output is a
# versioned manifest of them, which loads as a list of handles.
_store: &store
  path: ${globals:root}/store
  credentials: stores

_manifest: &manifest
  type: floodwatch.kedro_ext.versioned.ManifestDataset
  versioned: true
  store: *store

_files: &files
  type: floodwatch.kedro_ext.output_folders.FilesDataset
  path: ${globals:root}/08_reporting
  credentials: stores

# ---- What a run starts from ----

store:
  <<: *store
  type: floodwatch.kedro_ext.datasets.StoreDataset

stored_trials:
  <<: *store
  type: floodwatch.kedro_ext.datasets.StoredTrialsDataset

# ---- ingest, preprocess and plan_trials ----

datasets:
  <<: *manifest
  filepath: ${globals:root}/02_intermediate/datasets.json

tables:
  <<: *manifest
  filepath: ${globals:root}/03_primary/tables.json

second_tables:
  <<: *manifest
  filepath: ${globals:root}/03_primary/second_tables.json

folds:
  <<: *manifest
  filepath: ${globals:root}/04_feature/folds.json

audits:
  <<: *manifest
  filepath: ${globals:root}/04_feature/audits.json

plan:
  <<: *manifest
  type: floodwatch.kedro_ext.versioned.PlanDataset
  filepath: ${globals:root}/04_feature/plan.csv

# ---- Training. An optional entry is empty until its node has run. ----
# The settings loader writes each pattern out, so a misspelt name is an error.

"{name}.selections":
  <<: *manifest
  filepath: ${globals:root}/05_model_input/{name}_selections.json

"{name}.balances":
  <<: *manifest
  filepath: ${globals:root}/05_model_input/{name}_balances.json

"{name}.own_trials":
  <<: *manifest
  filepath: ${globals:root}/06_models/{name}_own.json

"gan_augment.{name}.generators":
  <<: *manifest
  filepath: ${globals:root}/05_model_input/{name}_generators.json

"gan_augment.{name}.rows":
  <<: *manifest
  filepath: ${globals:root}/05_model_input/{name}_rows.json

# For each model, GAN and training pipeline, and for `baseline`.
"{name}_trials":
  <<: *manifest
  filepath: ${globals:root}/06_models/{name}.json
  optional: true

augmented_tables:
  <<: *manifest
  filepath: ${globals:root}/07_model_output/augmented_tables.json

# ---- report ----

trials:
  <<: *manifest
  filepath: ${globals:root}/07_model_output/trials.json

matches:
  <<: *manifest
  type: floodwatch.kedro_ext.versioned.MatchesDataset
  filepath: ${globals:root}/07_model_output/matches.json

timings:
  <<: *manifest
  filepath: ${globals:root}/07_model_output/timings.json

robustness_tests:
  <<: *manifest
  filepath: ${globals:root}/07_model_output/robustness_tests.json

qualities:
  <<: *manifest
  filepath: ${globals:root}/07_model_output/qualities.json

curves:
  <<: *manifest
  filepath: ${globals:root}/07_model_output/curves.json
  optional: true

controls:
  <<: *manifest
  filepath: ${globals:root}/07_model_output/controls.json
  optional: true

run_settings:
  <<: *manifest
  type: floodwatch.kedro_ext.versioned.SettingsDataset
  filepath: ${globals:root}/07_model_output/settings.yml

# The trials behind the report, with those that lost a search. `floodwatch clean` keeps them.
reported_trials:
  <<: *manifest
  filepath: ${globals:root}/07_model_output/reported_trials.json
  optional: true

# ---- What users read ----

ingest_summary:
  <<: *files
  listing:
    path: ${globals:root}/store/published/ingest_summary.json
  known: {"**/ingest.json": rows_read, "**/rejected_rows.csv": "file,line,reason"}

audit_summary:
  <<: *files
  listing:
    path: ${globals:root}/store/published/audit_summary.json
  known: {"**/audit.json": excluded}

augmented_files:
  <<: *files
  listing:
    path: ${globals:root}/store/published/augmented_files.json
  known: {augmented/*.parquet: synthetic}
  keep_earlier: true

results:
  type: floodwatch.kedro_ext.datasets.SpreadsheetDataset
  filepath: ${globals:root}/08_reporting/results.csv
  credentials: stores

report:
  <<: *files
  listing:
    path: ${globals:root}/store/published/report.json
  known:
    report.html: floodwatch report
    settings.yml: keep_leaks
    tables/*/*.csv: "% Needs \\usepackage{booktabs}."
    tables/*/*.tex: "% Needs \\usepackage{booktabs}."
    predictions/*/*.parquet: fold_0

detector:
  type: floodwatch.kedro_ext.output_folders.FilesDataset
  path: ${globals:root}/09_detector
  credentials: stores
  marker: detector.json
  listing:
    path: ${globals:root}/store/published/detector.json
  known:
    detector.json: trained_on
    model.safetensors: encoder.source
    model_card.md: "# Detector:"
    model.onnx: floodwatch
    model.c: floodwatch
    model.h: floodwatch
    example.c: floodwatch

score_figure:
  type: floodwatch.kedro_ext.datasets.FigureDataset
  filepath: ${globals:root}/08_reporting/scores.json
  credentials: stores
