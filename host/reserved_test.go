package host_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host"
	"github.com/ferrule-connect/ferrule/host/connector"
)

func TestAPluginCannotDeclareASettingThatIsNotItsOwn(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.scripted(connector.SourcePlan{})
	mapped := s.sink("message.mapper=Tiny")
	decoded := scriptConfig("decoder=Tiny")
	transformed := copier("transforms=t", "transforms.t.type=Tiny")
	guarded := copier("predicates=p", "predicates.p.type=Tiny")
	isError := func(p host.Problem) bool { return !p.Warning }
	for _, c := range []struct {
		role              abi.Role
		config            map[string]string
		reserved, allowed string
	}{
		{abi.Mapper, mapped, `zeebe.client.cloud.clientSecret topics name errors.tolerance consumer.override.sasl.jaas.config
			value.converter.basic.auth.user.info transforms.t.salt predicates.p.pattern`, "acme.token type"},
		{abi.Decoder, decoded, "decoder producer.override.sasl.jaas.config admin.override.ssl.key.password", "acme.token"},
		{abi.Transform, transformed, "type predicate negate plugin.version plugin.fields", "name topics target.type"},
		{abi.Predicate, guarded, "type plugin.version plugin.fields", "negate"},
	} {
		for name := range strings.FieldsSeq(c.reserved + " " + c.allowed) {
			s.put("a", tiny{Role: c.role, Settings: []abi.Setting{{Name: name}}}.Native())
			problems := s.newWorker().Validate(t.Context(), c.config)
			isRefused := len(problems) > 0 && !problems[0].Warning && strings.Contains(problems[0].Message, "("+name+"); rename")
			isAllowed := slices.Contains(strings.Fields(c.allowed), name)
			if isAllowed && slices.ContainsFunc(problems, isError) || !isAllowed && !isRefused {
				t.Errorf("a %s that declares %s: got %v", c.role, name, problems)
			}
		}
	}
}
