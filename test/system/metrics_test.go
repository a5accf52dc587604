package system

import (
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"aegis/gate/broker/mosquitto"
	"aegis/test/rig"
)

// serveMetrics turns a robot's metrics on, and returns their address.
func serveMetrics(r *rig.Robot) string {
	port, err := mosquitto.FreePort()
	rig.Must(r.T, err)
	address := fmt.Sprintf("127.0.0.1:%d", port)
	r.Set("listen", strconv.Quote(address))
	return address
}

func scrape(t testing.TB, address string) string {
	response, err := http.Get("http://" + address + "/metrics")
	rig.Must(t, err)
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	rig.Must(t, err)
	return string(page)
}

func TestMetricsCountWhatTheGateDid(t *testing.T) {
	r := rig.NewRobot(t, rig.Options{})
	address := serveMetrics(r)
	planner := r.Arm("--stdio")
	planner.Next().Want("ready")
	planner.Ask(`{"intent":"wave"}`).Want("signed")
	planner.Ask(`{"intent":"wave"}`).Want("signed")
	planner.Ask(`rubbish`).Want("error malformed")
	planner.Ask(`{"intent":"disable_brakes"}`).Want("halt denied")

	var page string
	rig.Await(t, "the denial to be counted", func() bool {
		page = scrape(t, address)
		return strings.Contains(page, "aegis_rules_seconds_count 3\n")
	})
	rig.WantIn(t, page,
		`aegis_decisions_total{outcome="allowed"} 2`, `aegis_decisions_total{outcome="denied"} 1`,
		`aegis_errors_total{code="malformed"} 1`, `aegis_errors_total{code="busy"} 0`, `aegis_halts_total{cause="denied"} 1`,
		"aegis_halt_seconds_count 1\n", "# TYPE aegis_tpm_seconds histogram", "# TYPE aegis_commit_seconds histogram",
		"aegis_running 0", "aegis_ring_depth 0", "aegis_ring_capacity 256", "aegis_journal_limit_bytes ", "go_goroutines ")
	for _, idle := range []string{"aegis_tpm_seconds_count 0", "aegis_commit_seconds_count 0", "aegis_journal_bytes 0"} {
		if strings.Contains(page, idle) {
			t.Errorf("the page has %s", idle)
		}
	}

	second := rig.NewRobot(t, rig.Options{})
	second.Set("listen", strconv.Quote(address))
	second.Pipe("", "aegisd", "--arm").Want(1, "metrics.listen")
}
