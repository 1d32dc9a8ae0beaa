//go:build real

package host_test

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ferrule-connect/ferrule/internal/configfile"
	"github.com/ferrule-connect/ferrule/internal/testing/guesttest"
	"github.com/ferrule-connect/ferrule/internal/testing/kafkatest"
)

var screenshot = flag.Bool("screenshot", false, "write docs/console.png")

// A tab is a page in Chromium. A script's exception fails the test.
type tab struct {
	t   *testing.T
	ctx context.Context
}

func openTab(t *testing.T, address string) tab {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true))
	ctx, closeBrowser := chromedp.NewExecAllocator(context.WithoutCancel(t.Context()), options...)
	t.Cleanup(closeBrowser)
	ctx, closeTab := chromedp.NewContext(ctx, chromedp.WithListener(func(event any) {
		if thrown, ok := event.(*runtime.EventExceptionThrown); ok {
			t.Errorf("%s %+v", thrown.ExceptionDetails.Text, thrown.ExceptionDetails.Exception)
		}
	}))
	t.Cleanup(closeTab)
	p := tab{t, ctx}
	do(p, chromedp.EmulateViewport(1280, 900))
	do(p, chromedp.Navigate(address))
	return p
}

func do[T any](p tab, action chromedp.Action[T]) T {
	p.t.Helper()
	result, err := chromedp.Run(p.ctx, action)
	if err != nil {
		p.t.Fatal(err)
	}
	return result
}

// await waits until an element has a text, and returns a script that finds that element.
func (p tab) await(selector, text string) string {
	p.t.Helper()
	find := fmt.Sprintf("[...document.querySelectorAll(%q)].find(e => e.innerText.includes(%q))", selector, text)
	kafkatest.Eventually(p.t, selector+" shows "+text, func() bool { return do(p, chromedp.Evaluate[bool]("Boolean("+find+")")) })
	return find
}

func (p tab) click(selector, text string) {
	p.t.Helper()
	do(p, chromedp.Click(chromedp.JSPath(p.await(selector, text))))
}

func (p tab) try(record string) {
	p.t.Helper()
	do(p, chromedp.SetValue(chromedp.CSS("#record"), record))
	p.click("#try button", "Run")
}

func TestRealConsoleInChromium(t *testing.T) {
	s := newSite(t).startServices(2, nil)
	v1, v2 := guesttest.Build(t, "examples/shipping-v1"), guesttest.Build(t, "examples/shipping-v2")
	t.Chdir(filepath.Dir(s.plugins))
	demo, err := configfile.Read(filepath.Join(guesttest.Root(), "examples/demo/connector.properties"))
	if err != nil {
		t.Fatal(err)
	}
	if err := os.Mkdir("plugins", 0o700); err != nil {
		t.Fatal(err)
	}
	guesttest.Install(t, "plugins/shipping.wasm", v1)
	api := s.serve("plugin.path=plugins", "task.shutdown.graceful.timeout.ms=100")
	orders := with(demo.Config, "topics=in", "tasks.max=2", "plugin.trial.records=500", "zeebe.client.gateway.address="+s.zeebe.Addr(), "zeebe.client.security.plaintext=true")
	api.Want(http.StatusCreated, "PUT /connectors/orders/config", orders)
	api.Want(http.StatusCreated, "PUT /connectors/orders-archive/config", copier("name=orders-archive"))
	api.Want(http.StatusCreated, "PUT /connectors/refunds/config", with(orders, "name=refunds", "tasks.max=1", "zeebe.client.gateway.address=127.0.0.1:1"))

	const order = `{"event":"order-placed","orderId":"A-17","amount":120,"card":"4111111111111111"}`
	var load sync.WaitGroup
	t.Cleanup(load.Wait)
	load.Go(func() {
		for random, ticks := rand.New(rand.NewPCG(1, 1)), time.Tick(250*time.Millisecond); t.Context().Err() == nil; <-ticks {
			for i := range random.Int32N(200) {
				s.Client.Produce(t.Context(), &kgo.Record{Topic: "in", Partition: i % 2, Value: []byte(order)}, nil)
			}
		}
	})

	page := openTab(t, api.URL)
	page.await("#connectors tr", "retrying")
	page.await("#connectors .error", "retrying zeebe since")
	page.await("#detail .pair", "shipping 1.0.0")
	page.await("#detail .pair td", "card (named by the plugin, not limited)")
	guesttest.Install(t, "plugins/shipping.wasm", v2)
	page.await("#detail .badge", "passed")
	page.try(order)
	page.await("#trace mark", `"card": "****"`)
	page.await("#trace li", `"correlationKey": "A-17"`)
	if *screenshot {
		kafkatest.Eventually(t, "the rates have a history", func() bool {
			return do(page, chromedp.Evaluate[int](`document.querySelector("polyline").points.length`)) > 12
		})
		png := do(page, chromedp.FullScreenshot(100))
		writeText(t, filepath.Join(guesttest.Root(), "docs", "console.png"), string(png))
	}

	page.click("#detail button", "Pause")
	api.Await("/connectors/orders/status", "tasks/*/state", "PAUSED PAUSED")
	page.click("#detail button", "Resume")
	api.Await("/connectors/orders/status", "tasks/*/state", "RUNNING RUNNING")
	page.click("#detail td button", "Restart")
	api.Await("/ferrule/connectors/orders", "tasks/*/restarts", "1 0")

	// Users' text stays text, in a name, a file's name, an error and a record.
	const markup = `<img src=x onerror=alert(1)><b>#?`
	guesttest.Install(t, filepath.Join("plugins", markup+".wasm"), []byte("no module"))
	api.Want(http.StatusCreated, "PUT /connectors/"+url.PathEscape(markup)+"/config", with(orders, "name="+markup, "message.path.correlationKey=$['"+markup+"']", "transforms.mask.plugin.fields=card,`"+markup+"`"))
	page.click("#connectors a", markup)
	page.await("#detail .error", markup)
	page.await("#detail .pair td", markup+"` (limited by plugin.fields)")
	page.await("#files code", markup)
	page.try(strings.Replace(order, "A-17", markup, 1))
	page.await("#trace pre", markup)
	page.await("#trace .error", markup)
	if made := do(page, chromedp.Evaluate[int](`document.querySelectorAll("main img, main b").length`)); made > 0 {
		t.Errorf("%d elements were made of users' text", made)
	}
}
