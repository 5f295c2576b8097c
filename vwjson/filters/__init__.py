"""What `Select` asks for. The core does the work for each event, in core/select/."""
