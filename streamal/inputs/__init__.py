"""From records and files, as pipelines and people send them, to examples."""
