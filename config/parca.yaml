# Add this to Parca's own configuration, and set `pprof = yes` in brprofd.conf.
scrape_configs:
  - job_name: brprof
    # Parca asks for a profile of this length.
    scrape_interval: 10s
    static_configs:
      - targets: ["127.0.0.1:10093"]
    profiling_config:
      pprof_config:
        process_cpu: {enabled: true, delta: true, path: /debug/pprof/profile}
        # Parca would ask for these Go profiles too.
        memory: {enabled: false}
        block: {enabled: false}
        goroutine: {enabled: false}
        mutex: {enabled: false}
