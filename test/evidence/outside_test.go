//go:build outside

// These tests need Node.js and Chromium. `make evidence` installs those, and runs them.

package evidence

import (
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"aegis/test/rig"
)

var keepReport = flag.String("report", "", "also write the report to this file")

func TestOutsideVerifierOnFreshReceipts(t *testing.T) {
	in := newIncident(t)
	node := func(stdin string) rig.Result {
		cmd := rig.Command(t, "node", "../../examples/verifier/main.js", in.Path("identity.json"))
		cmd.Stdin = strings.NewReader(stdin)
		return rig.Run(t, cmd)
	}
	printed := node(in.events).Want(0).Stdout
	wantPlainText(t, printed)
	if records := decodeLines[listed](t, printed); len(records) != drives+3 {
		t.Errorf("it verified %d receipts", len(records))
	}
	for _, record := range in.Records() {
		node(in.Aegis("journal", "proof", fmt.Sprint(record.MsgID)).Want(0).Stdout).Want(0, record.Timestamp)
	}
	node(strings.Replace(in.events, `"speed":0.8`, `"speed":0.1`, 1)).Want(1, "differs")
}

// The report allows no script, so the page that frames it takes the measurements.
const inspector = `<!doctype html><iframe src="/report" width="%d" height="900"></iframe><script>
onload = () => {
  const page = frames[0].document, all = selector => [...page.querySelectorAll(selector)];
  const inside = (inner, outer) => inner.left >= outer.left - 6 && inner.right <= outer.right + 6 && inner.top >= outer.top - 6 && inner.bottom <= outer.bottom + 6;
  document.body.textContent = [
    "title " + page.title,
    "foreign elements " + all("script, img, i").length,
    "overflows " + (page.documentElement.scrollWidth > page.documentElement.clientWidth),
    "dead links " + all("a[href]").filter(a => !page.querySelector(a.getAttribute("href"))).length,
    "stray marks " + all(".plot path").filter(mark => !inside(mark.getBoundingClientRect(), mark.ownerSVGElement.getBoundingClientRect())).length,
    "running periods " + all("#timeline rect.running").length,
    "plots " + all("#halt-%d .plot svg[aria-label]").filter(plot => plot.clientWidth > 200).map(plot => plot.ariaLabel),
    page.body.innerText.replaceAll("<", "‹").replaceAll(">", "›"),
  ].join(";");
};
</script>`

func TestOutsideBrowserShowsTheReport(t *testing.T) {
	in := newIncident(t)
	report := in.Aegis("journal", "report").Want(0).Stdout
	if *keepReport != "" {
		rig.Must(t, os.WriteFile(*keepReport, []byte(report), 0o644))
	}
	for _, width := range []int{1200, 400} {
		var mu sync.Mutex
		var others []string
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			mu.Lock()
			defer mu.Unlock()
			switch r.URL.Path {
			case "/":
				fmt.Fprintf(w, inspector, width, in.denial)
			case "/report":
				_, _ = io.WriteString(w, report)
			default:
				others = append(others, r.URL.Path)
			}
		}))
		args := []string{
			"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
			"--disable-component-update", "--disable-sync", "--user-data-dir=" + t.TempDir(), "--dump-dom", server.URL,
		}
		if os.Geteuid() == 0 {
			args = append(args, "--no-sandbox") // Chromium does not start as root otherwise
		}
		rig.Run(t, rig.Command(t, "chromium", args...)).Want(0,
			"title cart: journal report;", "foreign elements 0;", "overflows false;", "dead links 0;", "stray marks 0;", "running periods 2;",
			"plots drive,refused checks,drive speed,battery,person_distance;",
			"The evidence verified", "% Creep when somebody is near.", "‹script›document.title='ran'‹/script›")
		server.Close()
		if others = slices.DeleteFunc(others, func(path string) bool { return path == "/favicon.ico" }); len(others) > 0 {
			t.Errorf("the page fetched %q", others)
		}
	}
}
