"""What is waiting and what is wrong: the dashboard, health checks, alerts and metrics."""
