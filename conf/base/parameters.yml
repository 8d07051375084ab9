# Every setting, with its default. Change one in conf/, or with `--params data.path=flows.csv`.
# On the command line, join a list with +, as in `models=bagdt+tree`.

data:
  path: null              # Tables or captures: a file, folder, glob or URL. With none: `datasets`, else simulated traffic.
  simulate: false         # Let simulated traffic replace the real results that a study holds.
  label: null             # The label column of a table of your own.
  benign: null            # The label that means benign, if it is not benign, normal or 0.
  roles: {}               # Column to feature, category, label, address, port, clock or identifier.
  layout: null            # Recognised from the columns, unless named here. `own` means none.
  encoding: utf-8
  decimal: null           # point or comma. Read from the numbers, unless named here.
  max_bad_share: 0.02     # A file with more unusable rows than this stops the run.
  merge_windows: true     # Give CICIoT2023's per-attack files one window size.
  windows: target         # Captures become windows by target, or by link.
  min_class_rows: 10      # A class with fewer distinct rows is set aside.
  max_rows: 1000000       # A seeded sample that keeps rare classes. null keeps all rows.
  sampling: natural       # The sample keeps the classes' proportions, or is `balanced`.
  score_rest: false       # Also score each trial on the rows that the sample left out.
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
  method: null            # folds, holdout, file, time or time_per_label. null leaves it to each pipeline, below.
  folds: 3
  test_share: 0.3         # For every method but folds.
  validation_share: 0.15  # Of the rows that are not tested. Half tune the models, and half compare them.
  thin: {}                # Class to the training rows that it keeps, to make it rare.
  thin_rarest: null       # The same, for whichever class is smallest.

# What to run. null leaves the choice to each pipeline, below.
models: null
balancers: null
selectors: null
seeds: null               # How many: seeds run from 0.
device: auto              # Networks train on a GPU if there is one. Or cpu, or cuda.
cores: null               # All that this process may use.
memory_gb: null           # Bounds reading, sampling and the jobs that run at once. null is 3/4 of the machine's.
cluster: null             # A Dask scheduler to run the jobs, such as tcp://10.0.0.5:8786.

pipeline:
  ensemble:
    models: [bagdt, compact_bagdt, adaboost, rusboost, subspace_knn, tree, boosted_trees]
    balancers: [none]
    selectors: [all, pso]
    seeds: 1
    split: folds
    baselines: []
  deep:
    models: [dnn, cnn, transformer, mlp, logistic, cnn_tcn]
    balancers: [none]
    selectors: [all]
    seeds: 1
    split: folds
    baselines: []
  gan_augment:
    models: [mlp]
    balancers: [none, weights, copies, smote, gan, wgan_gp, pgan, cgan, graphgan]
    selectors: [all]
    seeds: 3
    split: holdout
    baselines: [logistic, cnn_tcn]  # Also run, with SMOTE, unless `models` is set.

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
  gan: &gan
    space: ranks          # Each column's ranks within the class. Or pca, which may give invalid rows.
    spread: 0.2           # Of its stretch of ranks, the share over which a repeated value is spread.
    pca_variance: 0.95
    min_rows: 20          # A rare class with fewer training rows gets copies.
    noise: 32
    generator: [64, 64]
    critic: [64, 64]
    dropout: 0            # In the critic.
    blur: 0.03            # Noise on every row that the critic sees.
    rate: 0.003
    cosine: true
    momentum: 0
    variance_momentum: 0.9
    averaging: 0.98       # Of the weights, from step to step. 0 uses the latest.
    batch: 64
    epochs: 40
    steps_per_epoch: 50
    patience: 20          # Epochs in which the rows come no closer to the training rows.
    keep_share: 0.95      # The quality filter keeps the rows that the critic finds most real.
  wgan_gp:
    <<: *gan
    blur: 0
    rate: 0.002
    momentum: 0.5
    variance_momentum: 0.99
    epochs: 16
    critic_steps: 2
    penalty: 1
    diversity: 0.05
    feature_matching: 0.1
  pgan: {<<: *gan, widths: [4, 8, 16, 32, 64], stage_epochs: 2, fade_epochs: 2}
  cgan: {<<: *gan, batch: 128, embedding: 8}
  graphgan: {<<: *gan, epochs: 20, heads: 8, neighbours: 5, seconds: 60}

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
    tolerance: 0.005      # The macro-F1 on tuning rows that it may lose against the full forest.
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
    rounds: 200           # At most: it stops when the loss on tuning rows does.
    patience: 8
    rate: 0.15
    leaves: 20
    min_leaf_rows: 10
    l2: 1
    column_share: 0.5
  subspace_knn:
    scaler: log_standard
    learners: 50
    neighbours: 5
    column_share: 0.7
  dnn:
    <<: &trainer
      scaler: quantile
      rate: 0.003
      schedule: cosine    # With a warm-up. Or plateau: a slow decay, and halving when the loss stalls.
      l2: 0.00001
      batch: 256          # Less on a table of under 25 such batches.
      epochs: 40
      max_steps: 40000    # A large table gets fewer epochs.
      watch: macro_f1     # Or loss. The score on tuning rows that picks the best epoch.
      patience: 40        # Epochs without a better one, after which training stops.
      bfloat16: false     # Only where the hardware has it.
    layers: [256, 256, 256]
    batch_norm: true
    dropout: 0.2
    bins: 32              # Piecewise-linear bins for each column. 0 gives the plain value.
  mlp: {<<: *trainer, layers: [256, 128, 64], batch_norm: true, dropout: 0.1, bins: 0}
  logistic: {<<: *trainer, layers: [], batch_norm: false, dropout: 0, bins: 0, rate: 0.03}
  cnn:
    <<: *trainer
    epochs: 20
    rate: 0.01
    filters: [32, 64]
    dropout: 0.05
    bins: 32
    channels: 16          # Of each column's embedding, if there are bins.
  cnn_tcn: {<<: *trainer, epochs: 15, rate: 0.01, filters: [32, 32, 32, 32], dropout: 0.05, bins: 32, channels: 16}
  transformer:
    <<: *trainer
    epochs: 20
    rate: 0.01
    width: 32
    heads: 4
    feed_forward: 64
    blocks: 1
    dropout: 0
    bins: 32
    channels: 16

# A name of your own under `model` adds a model, if it has a `path`. These are its defaults.
own_model:
  <<: *trainer
  scaler: log_standard
  path: null              # Of a scikit-learn estimator, or a PyTorch module(columns, classes).
  arguments: {}

search:
  space: {}               # Such as model: {dnn: {batch: [128, 512], rate: {low: 0.0001, high: 0.01, log: true}}}
  method: grid            # Crosses the lists. `random` draws from them too.
  draws: 10               # From the ranges.
  seed: 0

recommend:
  max_false_positive_rate: null
  max_bytes: null
  max_microseconds: null  # For one row.
  max_joules_per_million_rows: null
  tolerance: 0.01         # A cheaper model may be this far below the best validation macro-F1,
  cheapest_in: joules     # if the tests cannot tell the two apart. Or bytes, or delay.

export:
  model: null             # The recommended one, unless named here.
  dataset: null           # The first, if there are several.
  task: null
  false_alarm_rate: 0.01  # The share of benign held-out rows that the detector may flag.

predictions: recommended  # Whose probabilities are written row by row. Or all, or none.

learning_curves:
  models: []              # Each is trained again on growing shares of the first fold's rows.
  points: 5

paper: null               # deep, ensemble or gan: the report sets that paper's figures beside yours.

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
