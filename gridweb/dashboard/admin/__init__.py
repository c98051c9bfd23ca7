"""The pages for admins: queues, hosts, configuration, the scheduler and accounts."""
