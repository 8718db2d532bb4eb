"""Whole collections as Parquet files. This loads pyarrow, so import it only when it is needed."""
