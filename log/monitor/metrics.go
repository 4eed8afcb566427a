package monitor

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/muster-log/muster/log/audit"
)

type metrics struct {
	audited, lag, attachments, witnessed, complete, undelivered prometheus.Gauge
	findings, witnesses                                         *prometheus.GaugeVec
	deliveries                                                  *prometheus.CounterVec
}

func newMetrics(r prometheus.Registerer) *metrics {
	f := promauto.With(r)
	about := func(name, help string) prometheus.GaugeOpts {
		return prometheus.GaugeOpts{Namespace: "muster_monitor", Name: name, Help: help}
	}
	return &metrics{
		audited:     f.NewGauge(about("audited_leaves", "Leaves audited.")),
		lag:         f.NewGauge(about("lag_leaves", "Leaves under the log's checkpoint that are not yet audited.")),
		attachments: f.NewGauge(about("audited_attachments", "Attachments checked.")),
		witnessed:   f.NewGauge(about("checkpoint_timestamp_seconds", "When a quorum cosigned the last checkpoint read.")),
		complete:    f.NewGauge(about("complete_timestamp_seconds", "When an audit last ended with nothing that it could not judge.")),
		undelivered: f.NewGauge(about("undelivered_events", "Events that wait for the sink.")),
		findings:    f.NewGaugeVec(about("findings", "Findings of the last audit."), []string{"class"}),
		witnesses:   f.NewGaugeVec(about("witness_leaves", "The size that each witness that answered has cosigned."), []string{"witness"}),
		deliveries:  f.NewCounterVec(prometheus.CounterOpts(about("deliveries_total", "Attempts to deliver an event.")), []string{"result"}),
	}
}

func (m *metrics) progress(done, total uint64) {
	m.audited.Set(float64(done))
	m.lag.Set(float64(total - done))
}

func (m *metrics) report(r *audit.Report) {
	m.progress(r.Covered.Leaves, max(r.Size, r.Covered.Leaves))
	m.attachments.Set(float64(r.Covered.Attachments))
	if !r.Witnessed.IsZero() {
		m.witnessed.Set(float64(r.Witnessed.Unix()))
	}
	if r.Count(audit.CannotJudge) == 0 {
		m.complete.SetToCurrentTime()
	}
	m.witnesses.Reset()
	for name, size := range r.Witnesses {
		m.witnesses.WithLabelValues(name).Set(float64(size))
	}
	for _, class := range []audit.Class{audit.Misbehaviour, audit.CannotJudge, audit.Notice} {
		m.findings.WithLabelValues(string(class)).Set(float64(r.Count(class)))
	}
}
