# Small budgets, to see everything work in a few minutes.
data:
  simulated_rows: 6000
  max_rows: 6100

task: [all]

pipeline:
  gan_augment: {seeds: 2}

balancer:
  gan: &brief {epochs: 10}
  wgan_gp: {epochs: 5}
  pgan: *brief
  cgan: *brief
  graphgan: *brief

model:
  dnn: {epochs: 15}
  mlp: {epochs: 15}
  logistic: {epochs: 15}
  cnn: {epochs: 8}
  cnn_tcn: {epochs: 6}
  transformer: {epochs: 8}

learning_curves: {models: [bagdt]}
