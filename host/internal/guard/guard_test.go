package guard

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ferrule-connect/ferrule/host/internal/config"
)

func call(h http.Handler, method, path, body string) int {
	w := httptest.NewRecorder()
	h.ServeHTTP(w, httptest.NewRequest(method, "http://localhost"+path, strings.NewReader(body)))
	return w.Code
}

func TestABodyHasALimit(t *testing.T) {
	g := New(config.Access{}, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}), Routes{})
	for size, want := range map[int]int{MaxBodyBytes: http.StatusOK, MaxBodyBytes + 1: http.StatusRequestEntityTooLarge} {
		if got := call(g, http.MethodPost, "/", strings.Repeat(" ", size)); got != want {
			t.Errorf("%d bytes: got %d, want %d", size, got, want)
		}
	}
}

func TestRequestsAreBoundedInNumberAndTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := New(config.Access{}, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/stuck" {
				<-r.Context().Done()
			}
		}), Routes{Probes: []string{"/health"}})
		var stuck sync.WaitGroup
		for range maxRequests {
			stuck.Go(func() { call(g, http.MethodGet, "/stuck", "") })
		}
		synctest.Wait()
		if more, probe := call(g, http.MethodGet, "/", ""), call(g, http.MethodGet, "/health", ""); more != http.StatusServiceUnavailable || probe != http.StatusOK {
			t.Errorf("one more request gets %d, and a probe %d", more, probe)
		}
		start := time.Now()
		stuck.Wait()
		if got := call(g, http.MethodGet, "/", ""); got != http.StatusOK || time.Since(start) != RequestTimeout {
			t.Errorf("after %v, a request gets %d", time.Since(start), got)
		}
	})
}

func TestATokenServesAsAPasswordWhereThereAreNoUsers(t *testing.T) {
	g := New(config.Access{Tokens: []string{"token"}}, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}), Routes{})
	for password, want := range map[string]int{"token": http.StatusOK, "": http.StatusUnauthorized, "tokens": http.StatusUnauthorized} {
		w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/", nil)
		r.SetBasicAuth("anyone", password)
		g.ServeHTTP(w, r)
		if w.Code != want {
			t.Errorf("%q: got %d, want %d", password, w.Code, want)
		}
	}
}
