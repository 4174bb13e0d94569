"""What joins the services: the log, its messages, settings and threads. It imports no service."""
