"""Select, balance and train. `ensemble` and `deep` differ only in which models they hold."""
