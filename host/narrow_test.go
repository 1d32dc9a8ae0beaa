package host_test

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"
)

func TestAChangedListOfFieldsIsSwappedIn(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(*testing.T, ...string) *fleet{"standalone": newFleet, "cluster": newCluster} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := start(t)
			// The Extism plugin replaces all that it is shown, so what comes out of the input is what was hidden.
			base := stamper(`transforms.t.response={"value":{"new":0}}`, "value.converter=JsonConverter", "value.converter.schemas.enable=false")
			n := f.node(responders()).start(base)
			f.kafka.Values("in", `{}`)
			f.kafka.Consume("out", 1)
			check := f.watchRestarts(n)
			for i, step := range []struct {
				config             map[string]string
				want, sees, fields string
			}{
				{with(base, "transforms.t.plugin.fields=a"), `{"b":2,"new":0}`, "listed", "a"},
				{with(base, "transforms.t.plugin.fields=b"), `{"a":1,"new":0}`, "listed", "b"},
				{base, `{"new":0}`, "all", ""},
			} {
				n.configure(step.config)
				f.kafka.Values("in", `{"a":1,"b":2}`)
				if got := values(f.kafka.Consume("out", i+2))[i+1]; got != step.want {
					t.Errorf("step %d: got %s, want %s", i, got, step.want)
				}
				overview := n.await(overviewPath, "plugins/0/access/value="+step.sees)
				if got := overview.At("plugins/0/access/fields/*"); got != step.fields {
					t.Errorf("step %d: the overview has the fields %q", i, got)
				}
			}
			check()
		})
	}
}

func TestAvroBytesHoldOnlyTheListedFields(t *testing.T) {
	t.Parallel()
	s, schemas := newSite(t).installProbe("1"), startSchemaStore(t)
	schemas.register("in-value", sr.Schema{Schema: `{"type":"record","name":"R","fields":[{"name":"pin","type":"string","default":"none"},{"name":"name","type":"string"}]}`})
	line, worker := payloadLine("\x00\x00\x00\x00\x01\x04xy\x04al"), s.newWorker()
	upper := []string{"transforms=u", "transforms.u.type=Upper", "transforms.u.form=bytes", "transforms.u.plugin.fields=name"}
	if got := s.try(worker, schemas.copier(toJSON, upper), true, line)[0]; !strings.Contains(got, `{\"pin\":\"xy\",\"name\":\"AL\"}`) {
		t.Errorf("got %s", got)
	}
	latest := []string{"value.converter.auto.register.schemas=false", "value.converter.use.latest.version=true"}
	if got := s.try(worker, schemas.copier(toJSON, upper, latest), true, line)[0]; !strings.Contains(got, "a registered schema that has fields which plugin.fields hides") {
		t.Errorf("with the registered schema: got %s", got)
	}
}
