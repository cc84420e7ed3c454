"""Reading statement files. Nothing here touches the database."""
