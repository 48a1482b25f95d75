groups:
  - name: inkgate-service
    rules:
      - alert: InkgateDown
        expr: absent(up{job="inkgate"} == 1)
        for: 2m
        labels: {severity: page}
        annotations:
          runbook: Read the workers' logs. Tills time out meanwhile, and their events wait in Kafka.

      - alert: InkgateStuck
        expr: inkgate_healthy == 0
        for: 1m
        labels: {severity: page}
        annotations:
          runbook: Read /healthz on that worker, check the broker, then restart the worker.

      - alert: InkgateUnanswered
        expr: sum(inkgate_partitions{state="recovering"}) > 0
        for: 5m
        labels: {severity: page}
        annotations:
          runbook: Some customers get no verdict. Read /readyz, and the log of the worker that is recovering.

      - alert: InkgateLagging
        expr: sum(inkgate_lag_records) > 10000
        for: 5m
        labels: {severity: page}
        annotations:
          runbook: Add workers, up to one for each partition.

      - alert: InkgateInputLost
        # A worker finds a loss as it starts, before its first scrape, where `increase` sees none.
        expr: inkgate_input_losses_total > 0 unless inkgate_input_losses_total offset 1h == inkgate_input_losses_total
        labels: {severity: page}
        annotations:
          runbook: The worker's log names the topic. If it is commands, send every erasure of that period again.

      - alert: InkgateOversized
        expr: sum(increase(inkgate_oversized_total[1h])) > 0
        labels: {severity: ticket}
        annotations:
          runbook: Some signatures are too large to enrol. Raise max.message.bytes on the topics, and restart the workers.

      - alert: InkgateSlowVerdicts
        expr: histogram_quantile(0.99, sum by (le) (rate(inkgate_verdict_latency_seconds_bucket[5m]))) > 1
        for: 10m
        labels: {severity: ticket}
        annotations:
          runbook: Look at lag, processor use and restarts on the Service dashboard.

      - alert: InkgateRebalancing
        expr: max(increase(inkgate_rebalances_total[15m])) > 5
        for: 5m
        labels: {severity: ticket}
        annotations:
          runbook: Look for a worker that restarts or pauses for longer than --session-timeout-s.

      - alert: InkgateDeadLetters
        expr: sum by (code) (rate(inkgate_dead_letters_total{code!="internal"}[5m])) > 0
        for: 15m
        labels: {severity: ticket}
        annotations:
          runbook: Read the dead-letter topic, whose reasons name the field, and correct the sender.

      - alert: InkgateInternalError
        expr: sum(increase(inkgate_internal_errors_total[15m])) > 0
        labels: {severity: ticket}
        annotations:
          runbook: A stage failed on one record and went on. Report the worker's log, without the record.

      - alert: InkgateSettingsDiffer
        # They differ for a while in every rolling change of settings.
        expr: max(inkgate_settings_differ) > 0
        for: 30m
        labels: {severity: ticket}
        annotations:
          runbook: Give every worker the same settings and model. The workers' logs say which differ.

  - name: inkgate-gateway
    rules:
      - alert: InkgateNoGateway
        # Prometheus drops a target that it can no longer discover, so `up` is absent and not 0.
        expr: absent(up{job="inkgate-gateway"} == 1)
        for: 2m
        labels: {severity: page}
        annotations:
          runbook: Start the gateways, and read why they stopped. Tills queue their signatures meanwhile.

      - alert: InkgateGatewayNotReady
        expr: inkgate_gateway_ready == 0 or up{job="inkgate-gateway"} == 0
        for: 2m
        labels: {severity: page}
        annotations:
          runbook: Read /readyz on that gateway, and its log. Tills queue their signatures meanwhile.

      - alert: InkgateGatewayUnanswered
        # A busy reader's polls would dilute the tills' share.
        expr: |
          sum(increase(inkgate_gateway_requests_total{status=~"202|5.."}[5m]))
            / (sum(increase(inkgate_gateway_requests_total{route!~"readFeed|readVerdicts"}[5m])) >= 20) > 0.05
        for: 5m
        labels: {severity: page}
        annotations:
          runbook: Sales go on unchecked. For 202 look at the workers, and for 5xx at the gateway's log and the broker.

      - alert: InkgateAuditLogFailing
        expr: inkgate_gateway_audit_log_failing == 1
        for: 1m
        labels: {severity: page}
        annotations:
          runbook: Give the audit log room, and read the gateway's log. Verifiers and the help desk get 503 meanwhile.

      - alert: InkgateGatewayRefusing
        expr: |
          sum(increase(inkgate_gateway_requests_total{status=~"4..",status!="404"}[15m]))
            / (sum(increase(inkgate_gateway_requests_total[15m])) >= 20) > 0.1
        for: 15m
        labels: {severity: ticket}
        annotations:
          runbook: See the statuses on the Gateway dashboard. Look for expired tokens, or a till that floods.

  - name: inkgate-quality
    rules:
      - alert: InkgateAsksTooOften
        expr: |
          sum by (device_model) (increase(inkgate_verdicts_total{decision!="accept"}[30m]))
            / (sum by (device_model) (increase(inkgate_verdicts_total[30m])) >= 100) > 0.15
        for: 15m
        labels: {severity: ticket}
        annotations:
          runbook: See the reasons on the Quality dashboard. Mend capture faults, or train on this device.

      - alert: InkgateHoldsTooMany
        # Holding untimed signatures is normal, so they count on neither side.
        expr: |
          sum(increase(inkgate_admissions_total{outcome="held"}[30m]))
            / (sum(increase(inkgate_admissions_total{outcome!="held_untimed"}[30m])) >= 100) > 0.3
        for: 15m
        labels: {severity: ticket}
        annotations:
          runbook: Pools are going stale. Check for new pads, and that verifiers send confirm.

      - alert: InkgateCustomersDrifted
        # The series begins at its first event, where `increase` sees none.
        expr: |
          sum(increase(inkgate_notes_total{note="drifted"}[1h])) > 0
            or sum(inkgate_notes_total{note="drifted"} unless inkgate_notes_total{note="drifted"} offset 1h) > 0
        labels: {severity: ticket}
        annotations:
          runbook: Find the verdicts with the note drifted in inkgate watch, and have the help desk confirm or reset those customers.

      - alert: InkgateExpiryPaused
        expr: max(inkgate_expiry_paused) > 0
        for: 5m
        labels: {severity: ticket}
        annotations:
          runbook: Check the clocks of the brokers or the embedded gateway, and put a wrong one right within the week.
