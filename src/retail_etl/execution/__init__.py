"""How a run is carried out: in parts, on threads or Spark, and reconciled before it commits."""
