# Add these to Prometheus's own configuration. The rules and the dashboard expect this job name.
rule_files:
  - alerts.yml

scrape_configs:
  - job_name: brprof
    # The counts move at each drain, so scraping more often than drain_interval gains nothing.
    scrape_interval: 15s
    static_configs:
      # brprofd listens on loopback. To scrape another machine, set `listen` there.
      - targets: ["127.0.0.1:10093"]
