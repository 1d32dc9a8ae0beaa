package config

import (
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"
)

func TestAWorkerThatMasksSecretsTakesNoCodeUnlessItIsToldTo(t *testing.T) {
	for settings, want := range map[string]struct{ push, preview bool }{
		"":                        {preview: true},
		"plugin.push.enable=true": {push: true, preview: true},
		"rest.mask.secrets=true":  {},
		"rest.mask.secrets=true plugin.preview.enable=true": {preview: true},
		"plugin.preview.enable=false":                       {},
	} {
		raw := map[string]string{"bootstrap.servers": "127.0.0.1:1"}
		for setting := range strings.FieldsSeq(settings) {
			name, value, _ := strings.Cut(setting, "=")
			raw[name] = value
		}
		w, problems := ParseWorker(raw, Context{Log: hclog.NewNullLogger()})
		if len(problems) > 0 || w.Push != want.push || w.Preview != want.preview {
			t.Errorf("%q: got push %v, preview %v and the problems %v", settings, w.Push, w.Preview, problems)
		}
	}
}
