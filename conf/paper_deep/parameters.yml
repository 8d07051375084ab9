# The settings of "A Multi-Class Intrusion Detection System for DDoS Attacks in IoT Networks Using
# Deep Learning and Transformers". As in the paper, the leaking columns are kept.
paper: deep
task: [binary, ddos3, ddos12]
data: {max_rows: 3000000, sampling: balanced}
features: {keep_leaks: true}
split: {method: folds, folds: 3}

pipeline:
  deep:
    models: [dnn, cnn, transformer]
    balancers: [smote]

balancer:
  growth: {rare_share: 1, max_new_rows: 3000000}

model:
  dnn:
    <<: &paper
      scaler: log_minmax
      bins: 0
      dropout: 0.3
      rate: 0.0001
      schedule: plateau
      l2: 0.0001
      batch: 128
      epochs: 100
      max_steps: null
      watch: loss
      patience: 5
    layers: [256, 256, 256]
    batch_norm: false
  cnn: {<<: *paper, filters: [128, 256]}
  transformer: {<<: *paper, rate: 0.0002, l2: 0, width: 64, heads: 4, feed_forward: 256, bfloat16: true}
