// Package packaging tests what ships beside the binary: the Helm chart, the alerts and the Grafana dashboard.
package packaging
