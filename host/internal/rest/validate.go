package rest

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/host/internal/config"
)

type validationBody struct {
	Name       string      `json:"name"`
	ErrorCount int         `json:"error_count"`
	Groups     []string    `json:"groups"`
	Configs    []fieldBody `json:"configs"`
}

type fieldBody struct {
	Definition definition `json:"definition"`
	Value      valueBody  `json:"value"`
}

type valueBody struct {
	Name        string   `json:"name"`
	Value       *string  `json:"value"`
	Recommended []string `json:"recommended_values"`
	Errors      []string `json:"errors"`
	Visible     bool     `json:"visible"`
}

func (a *api) validate(r *request) (any, error) {
	raw, nulls, err := r.decodeConfig()
	if err != nil {
		return nil, err
	}
	class, ok := a.Config.Class(r.PathValue("plugin"))
	switch given := strings.TrimSpace(raw["connector.class"]); {
	case !ok:
		return nil, badRequest("there is no connector %s; GET /connector-plugins lists them", r.PathValue("plugin"))
	case given == "":
		return nil, badRequest("the config has no connector.class")
	case !slices.Contains(class.Names, given):
		return nil, badRequest("connector.class is %s, but the path names %s", given, r.PathValue("plugin"))
	}
	// Mask before check restores the masked values, so that no stored secret can reach the response, whatever its name.
	values := a.mask(raw)
	_, problems, err := a.check(r, raw, nulls)
	if err != nil {
		return nil, err
	}
	f, err := a.formFor(r.Context(), class, raw)
	if err != nil {
		return nil, err
	}

	body := validationBody{Name: raw["connector.class"]}
	errs := map[string][]string{}
	for _, p := range problems {
		if setting := cmp.Or(p.Setting, "connector.class"); !p.Warning {
			// Some settings, such as the Kafka clients', appear in the form only when they have an error.
			f.add("Other", "", []abi.Setting{{Name: setting}})
			errs[setting] = append(errs[setting], setting+": "+p.Message)
			body.ErrorCount++
		}
	}
	for _, d := range f.definitions {
		v := valueBody{Name: d.Name, Value: d.Default, Recommended: append([]string{}, d.choices...), Errors: append([]string{}, errs[d.Name]...), Visible: true}
		if value, given := values[d.Name]; given {
			v.Value = &value
		}
		body.Configs = append(body.Configs, fieldBody{d, v})
	}
	body.Groups = f.groups
	return body, nil
}

// formFor describes the settings of a class, and those of the converters, transforms and predicates that raw names.
func (a *api) formFor(ctx context.Context, class connector.Class, raw map[string]string) (*form, error) {
	plugins, err := a.allPlugins(ctx)
	if err != nil {
		return nil, err
	}
	f := newForm()
	for _, s := range config.ConnectorSettings {
		group := "Common"
		switch first, _, _ := strings.Cut(s.Name, "."); first {
		case "errors":
			group = "Error Handling"
		case "transforms", "predicates":
			group = title(first)
		}
		f.add(group, "", []abi.Setting{s})
	}
	if class.NewSink != nil {
		f.add("Common", "", config.SinkSettings)
	}
	f.add("Connector", "", slices.Concat(class.Settings, a.classPluginSettings(ctx, class, raw)))

	f.offer("key.converter", plugins, converterKind)
	f.offer("value.converter", plugins, converterKind)
	f.offer("header.converter", plugins, headerConverterKind)
	for _, setting := range []string{"key.converter", "value.converter", "header.converter"} {
		if j := slices.IndexFunc(plugins, func(p plugin) bool { return slices.Contains(p.names, strings.TrimSpace(raw[setting])) }); j >= 0 {
			f.add("Converters", setting+".", plugins[j].settings)
		}
	}
	a.addStages(ctx, f, raw, abi.Transform, config.StageSettings, plugins)
	a.addStages(ctx, f, raw, abi.Predicate, config.PredicateSettings, plugins)
	return f, ctx.Err()
}

func (a *api) addStages(ctx context.Context, f *form, raw map[string]string, role abi.Role, hostSettings []abi.Setting, plugins []plugin) {
	list := string(role) + "s"
	aliases := strings.Split(raw[list], ",")
	for _, alias := range aliases[:min(len(aliases), config.MaxStages)] {
		alias = strings.TrimSpace(alias)
		if alias == "" {
			continue
		}
		group, prefix := title(list)+": "+alias, list+"."+alias+"."
		f.add(group, prefix, hostSettings)
		f.offer(prefix+"type", plugins, kindOfRole[role])
		if raw[prefix+"type"] != "" {
			f.add(group, prefix, a.pluginSettings(ctx, role, raw[prefix+"type"], raw[prefix+"plugin.version"]))
		}
	}
}

func title(word string) string { return strings.ToUpper(word[:1]) + word[1:] }
