// Package prometheus checks the metrics and the alert rules with Prometheus's own programs, under the build tag interop.
package prometheus
