# Every setting, with its default. Change one in conf/, or with `--params data.path=flows.csv`.
# On the command line, join a list with +, as in `models=bagdt+tree`.

data:
  path: null              # A file, folder or glob. With none: `datasets`, else simulated traffic.
  label: null             # The label column of a table of your own.
  benign: null            # The label that means benign, if it is not benign, normal or 0.
  roles: {}               # Column to feature, category, label, address, port, clock or identifier.
  layout: null            # Recognised from the columns, unless named here. `own` means none.
  encoding: utf-8
  decimal: null           # point or comma. Read from the numbers, unless named here.
  max_bad_share: 0.02     # A file with more unusable rows than this stops the run.
  merge_windows: true     # Give CICIoT2023's per-attack files one window size.
  min_class_rows: 10      # A class with fewer distinct rows is set aside.
  max_rows: 1000000       # A seeded sample that keeps rare classes. null keeps all rows.
  sampling: natural       # The sample keeps the classes' proportions, or is `balanced`.
  unseen_attacks: []      # Labels or categories to hold out of training, and then try to catch.
  second_path: null       # Another table of the same layout to score the models on.
  simulated_rows: 30000
  seed: 0                 # Of the simulation and the sample.

datasets: {}              # Several datasets: a name, then a path or the `data` settings that differ.

task: [category]          # binary, ddos3, ddos12, ddos_types, category, all

features:
  keep_leaks: false       # Keep the known leaking columns and the ports, as the papers do.
  audit: true             # Look for counters, clocks and copies of the label.
  max_categories: 16      # The commonest values of a text column that get a flag each.

split:
  method: folds           # folds, holdout, file or time
  folds: 3
  test_share: 0.3         # For every method but folds.
  validation_share: 0.15  # Of the rows that are not tested.

# What to run. null leaves the choice to each pipeline, below.
models: null
balancers: null
selectors: null
seeds: null               # How many: seeds run from 0.
cores: null               # All that this process may use.

pipeline:
  ensemble:
    models: [bagdt, compact_bagdt, adaboost, rusboost, subspace_knn, tree, boosted_trees]
    balancers: [none]
    selectors: [all, pso]
    seeds: 1

selector:
  pso:
    particles: 100
    iterations: 10
    inertia: 0.5
    own_pull: 0.5         # Toward a particle's own best position.
    swarm_pull: 0.5       # Toward the swarm's.
    score: macro_f1       # Or accuracy: of a tree, cross-validated within the training rows.
    folds: 3
    column_price: 0.001   # Taken from the score for each column.
    max_column_share: 0.5
    max_rows: 20000       # The search runs on a stratified sample of at most this many.
  mrmr_pca:
    column_share: 0.5
    variance: 0.95        # The share that PCA keeps.
  corr_pca:
    max_correlation: 0.95
    variance: 0.95

balancer:
  growth:                 # For every balancer that makes rows.
    rare_share: 0.25      # A class is rare if it has under this share of the largest one's rows.
    ratio: null           # New rows for each real one. null grows it to the largest class.
    max_new_rows: 200000
  weights:
    power: 0.5            # A class's weight is its size to the minus this. 1 evens them out.
  smote:
    neighbours: 5

# Each model has a `scaler`: none, log, minmax, signed_minmax, standard, log_minmax, log_standard
# or quantile.
model:
  bagdt: &bagdt
    scaler: none
    trees: 50
    criterion: entropy
    column_share: 0.4     # Tried at each split. 1 is plain bagging.
    max_depth: null
    min_leaf_rows: 1
  compact_bagdt:
    <<: *bagdt
    tolerance: 0.005      # The validation macro-F1 that it may lose against the full forest.
    max_bytes: null       # Of the stored model. It wins over the tolerance.
  tree:
    scaler: none
    criterion: entropy
    max_depth: null
    min_leaf_rows: 1
  adaboost: &adaboost
    scaler: none
    trees: 50
    rate: 0.5
    criterion: entropy
    column_share: 0.4
    max_depth: 10
    min_leaf_rows: 2
  rusboost:
    <<: *adaboost
    least_class_rows: 500 # Each round samples every class down to the smallest, or to this.
  boosted_trees:
    scaler: none
    rounds: 200           # At most: it stops when the validation loss does.
    patience: 8
    rate: 0.1
    leaves: 31
    min_leaf_rows: 10
    l2: 1
    column_share: 0.5
  subspace_knn:
    scaler: log_standard
    learners: 50
    neighbours: 5
    column_share: 0.7

learning_curves:
  models: []              # Each is trained again on growing shares of the first fold's rows.
  points: 5

paper: null               # deep or ensemble: the report sets that paper's figures beside yours.

energy:
  source: best            # Counters, else a calibration, else CPU time. Or calibrated, cpu_time, paper.
  watts_per_core: 10      # For the estimate from CPU time.
  calibration: conf/local/power_model.json
  grid_grams_per_kwh: 475
  paper:                  # Paper 3's formula, for a 12-core workstation with an RTX 3090.
    base_watts: 65
    watts_per_cpu_percent: 0.89
    watts_per_gpu_percent: 3.5
    watts_per_memory_percent: 0.15
