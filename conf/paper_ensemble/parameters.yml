# The settings of "PSO-DT based BagDT". As in the paper, the leaking columns are kept.
paper: ensemble
task: [ddos_types]
data: {max_rows: 173777}
features: {keep_leaks: true}
split: {method: holdout, test_share: 0.3}

pipeline:
  ensemble:
    models: [bagdt, adaboost, rusboost, subspace_knn, tree]
    balancers: [smote]
    selectors: [pso, all]
    seeds: 5

selector:
  pso:
    inertia: 0.5
    own_pull: 0.5
    swarm_pull: 0.5
    score: accuracy
    column_price: 0
    max_column_share: 1
    max_rows: 200000

balancer:
  growth: {rare_share: 1, max_new_rows: 1000000}

model:
  bagdt: {scaler: standard, criterion: gini, column_share: 1, min_leaf_rows: 1}
  tree: {scaler: standard, criterion: gini, min_leaf_rows: 1}
  adaboost: &stumps
    {scaler: standard, criterion: gini, column_share: 1, max_depth: 1, min_leaf_rows: 1, rate: 1}
  rusboost: {<<: *stumps, least_class_rows: 0}
  subspace_knn: {scaler: standard}

learning_curves: {models: [bagdt]}
