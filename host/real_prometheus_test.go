//go:build real

package host_test

import (
	"encoding/json"
	"net/http"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ferrule-connect/ferrule/internal/testing/guesttest"
	"github.com/ferrule-connect/ferrule/internal/testing/kafkatest"
	"github.com/ferrule-connect/ferrule/internal/testing/peer"
	"github.com/ferrule-connect/ferrule/internal/testing/resttest"
)

func TestRealPrometheusAnswersTheDashboardAndRaisesTheAlerts(t *testing.T) {
	s := newSite(t).startServices(1, nil).installProbe("1")
	api := s.serve()
	api.Want(http.StatusCreated, "PUT /connectors/c/config", s.sink(slices.Concat(probing, deadLetters)...))
	prometheus := resttest.Connect(t, peer.Prometheus(t, strings.TrimPrefix(api.URL, "http://"), filepath.Join(guesttest.Root(), "examples/monitoring/alerts.yaml")))
	awaitSeries := func(query string) {
		kafkatest.Eventually(t, query+" has a series", func() bool {
			return prometheus.Want(http.StatusOK, "GET /api/v1/query?query="+url.QueryEscape(query), nil).At("data/result/0/value") != ""
		})
	}
	awaitSeries("ferrule_plugin_reloads_total")
	if raised := prometheus.Call("GET /api/v1/alerts", nil).At("data/alerts/*/labels/alertname"); raised != "" {
		t.Errorf("all is well, but there is %s", raised)
	}
	s.haveABadDay(api)
	api.Want(http.StatusCreated, "PUT /connectors/strict/config", s.sink(append(probing, "name=strict")...))
	api.Want(http.StatusCreated, "PUT /connectors/stuck/config", s.sink("name=stuck", "zeebe.client.gateway.address=127.0.0.1:1"))

	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	if err := json.Unmarshal([]byte(readText(t, "examples/monitoring/dashboard.json")), &dashboard); err != nil || len(dashboard.Panels) == 0 {
		t.Fatal(err)
	}
	variables := strings.NewReplacer("$cluster", "standalone", "$connector", ".+", "$__rate_interval", "1m")
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			awaitSeries(variables.Replace(target.Expr))
		}
	}
	rules := prometheus.Want(http.StatusOK, "GET /api/v1/rules", nil)
	wantFields(t, rules, "data/groups/0/rules/*/health=ok( ok)+")
	for _, selector := range regexp.MustCompile(`ferrule_\w+(\{[^}]*\})?`).FindAllString(rules.At("data/groups/0/rules/*/query"), -1) {
		awaitSeries(selector)
	}
	for _, alert := range []string{"TaskFailed", "TaskStalled", "RecordsFailing", "PluginTurnedDown", "PluginFileRefused"} {
		awaitSeries(`ALERTS{alertname="Ferrule` + alert + `"}`)
	}
}
