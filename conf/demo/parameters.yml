# Small budgets, to see everything work in a few minutes.
data:
  simulated_rows: 6000
  max_rows: 6000

task: [ddos12]

learning_curves: {models: [bagdt]}
