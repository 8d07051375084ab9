# The settings of "Generative Adversarial Networks for Energy-Aware IoT Intrusion Detection".
# As in the paper, ports and the leaking columns are kept.
paper: gan
task: [binary]
data: {max_rows: 1830000}  # BoT-IoT's. docs/methods.md has the other datasets' caps.
features: {keep_leaks: true}
split: {method: holdout, test_share: 0.2, validation_share: 0.25, thin_rarest: 135}
energy: {source: paper}

pipeline:
  gan_augment:
    selectors: [corr_pca]
    seeds: 5

balancer:
  growth: {ratio: 10}
  gan: &paper
    space: pca
    noise: 100
    generator: [256, 512, 1024, 512]
    critic: [512, 256, 128]
    dropout: 0.3
    blur: 0
    rate: 0.0002
    cosine: false
    momentum: 0.5
    variance_momentum: 0.999
    averaging: 0
    batch: 128
    epochs: 100
    steps_per_epoch: 2  # 135 rows are two batches.
    patience: 20
  wgan_gp:
    <<: *paper
    generator: [512, 512]
    critic: [512, 512, 512]
    dropout: 0
    rate: 0.0001
    cosine: true
    momentum: 0
    variance_momentum: 0.9
    epochs: 300
    critic_steps: 5
    penalty: 10
    diversity: 0.5
    feature_matching: 0.1
  pgan: {<<: *paper, generator: [256, 512], widths: [16, 32, 64], stage_epochs: 25, fade_epochs: 10, epochs: 25}
  cgan: {<<: *paper, embedding: 32}
  graphgan: {<<: *paper, generator: [256, 512], critic: [512, 256], heads: 8, seconds: 60}

model:
  mlp: &scaled {scaler: signed_minmax, bins: 0, watch: loss, patience: 20}
  logistic: *scaled
  cnn_tcn: *scaled
