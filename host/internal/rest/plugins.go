package rest

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/host/internal/config"
	"github.com/ferrule-connect/ferrule/host/internal/convert"
	"github.com/ferrule-connect/ferrule/host/internal/pipeline"
	"github.com/ferrule-connect/ferrule/host/internal/plugins"
	"github.com/ferrule-connect/ferrule/host/internal/rollout"
)

// These are Connect's names for the kinds of plugin. Clients know no other kinds, so mappers and decoders are not listed.
const (
	sinkKind            = "sink"
	sourceKind          = "source"
	converterKind       = "converter"
	headerConverterKind = "header_converter"
	transformKind       = "transformation"
	predicateKind       = "predicate"
)

var kindOfRole = map[abi.Role]string{abi.Transform: transformKind, abi.Predicate: predicateKind, abi.Sink: sinkKind, abi.Source: sourceKind}

// A plugin is what Connect calls a plugin: a connector, converter, transform or predicate.
type plugin struct {
	Class   string `json:"class"`
	Kind    string `json:"type"`
	Version string `json:"version"`

	names    []string
	settings []abi.Setting // of a deployed build, only the passwords
	role     abi.Role
	// These are zero unless it is deployed.
	build    rollout.Build
	deployed time.Time
}

func provided(p abi.Provided, moduleVersion string) plugin {
	return plugin{Class: p.Types[0], Kind: kindOfRole[p.Role], Version: moduleVersion, names: p.Types, settings: p.Settings}
}

// ownPlugins returns all plugins except the bundled transforms and predicates, which may have to be compiled before they can be listed.
func (a *api) ownPlugins() (all []plugin) {
	for _, c := range a.Config.Classes {
		if !c.ForModules {
			all = append(all, plugin{Class: c.Names[0], Kind: kindOfRole[c.Role()], Version: version, names: c.Names, settings: c.Settings})
		}
	}
	for _, p := range plugins.BundledClasses() {
		all = append(all, provided(p, version))
	}
	for _, c := range convert.Classes() {
		if c.Serves(abi.PartValue) {
			all = append(all, plugin{Class: c.Name, Kind: converterKind, Version: version, names: c.Names(), settings: c.Settings})
		}
		if c.Serves(abi.PartHeaders) {
			all = append(all, plugin{Class: c.Name, Kind: headerConverterKind, Version: version, names: c.Names(), settings: c.Settings})
		}
	}
	for _, d := range a.Builds.State().Catalog.Sorted() {
		for _, p := range d.Provides {
			deployed := plugin{Class: p.Types[0], Kind: kindOfRole[p.Role], Version: d.Build.Version, names: p.Types, role: p.Role, build: d.Build, deployed: d.At}
			for _, name := range p.Passwords {
				deployed.settings = append(deployed.settings, abi.Setting{Name: name, Type: abi.TypePassword})
			}
			all = append(all, deployed)
		}
	}
	return all
}

func (a *api) allPlugins(ctx context.Context) ([]plugin, error) {
	all := a.ownPlugins()
	for _, role := range []abi.Role{abi.Transform, abi.Predicate} {
		bundled, err := a.Plugins.Bundled(ctx, role, plugins.Full)
		if err != nil {
			return nil, err
		}
		for _, p := range bundled {
			all = append(all, provided(p.Provided, p.Module.Manifest.Version))
		}
	}
	return slices.DeleteFunc(all, func(p plugin) bool { return p.Kind == "" }), nil
}

func (a *api) listPlugins(r *request) (any, error) {
	if r.URL.Query().Has("connectorsOnly") && !r.flag("connectorsOnly") {
		return a.allPlugins(r.Context())
	}
	return slices.DeleteFunc(a.ownPlugins(), func(p plugin) bool { return p.Kind != sinkKind && p.Kind != sourceKind }), nil
}

func (a *api) pluginConfig(r *request) (any, error) {
	name := r.PathValue("plugin")
	wanted := strings.Trim(r.URL.Query().Get("version"), "[]")
	all, err := a.allPlugins(r.Context())
	if err != nil {
		return nil, err
	}
	var versions []string
	// Among the deployed builds, the latest is the one that a new connector would get.
	slices.SortStableFunc(all, func(a, b plugin) int { return b.deployed.Compare(a.deployed) })
	for _, p := range all {
		if !slices.Contains(p.names, name) {
			continue
		}
		versions = append(versions, p.Version)
		if wanted == "" || wanted == "latest" || wanted == p.Version {
			if !p.deployed.IsZero() {
				loaded, err := a.Builds.Waiting().Plugin(r.Context(), rollout.Stage{Role: p.role, Type: name}, p.build)
				if err != nil {
					return nil, err
				}
				p.settings = loaded.Settings
			}
			f := newForm()
			f.add("", "", p.settings)
			if class, ok := a.Config.Class(name); ok {
				f.add("", "", class.Settings)
				if p.deployed.IsZero() {
					f.add("", "", a.classPluginSettings(r.Context(), class, nil))
				}
			}
			return append([]definition{}, f.definitions...), nil
		}
	}
	if len(versions) > 0 {
		return nil, badRequest("%s has no version %s on this worker; the available versions are %s", name, wanted, strings.Join(slices.Compact(versions), ", "))
	}
	return nil, refuse(http.StatusNotFound, "there is no plugin %s; GET /connector-plugins?connectorsOnly=false lists them", name)
}

// classPluginSettings returns the settings of a class's mapper or decoder, or of the plugin that is the class. In a config they have no prefix.
func (a *api) classPluginSettings(ctx context.Context, class connector.Class, raw map[string]string) []abi.Setting {
	if class.ForModules {
		return slices.Concat(config.ModuleSettings, a.pluginSettings(ctx, class.Role(), class.Names[0], raw[config.ModuleSettings[0].Name]))
	}
	i := slices.IndexFunc(class.Settings, func(s abi.Setting) bool { return s.Name == class.PluginSetting })
	if i < 0 {
		return nil
	}
	role, typeName := abi.Mapper, class.Settings[i].Default
	if class.NewSource != nil {
		role = abi.Decoder
	}
	if given, ok := raw[class.PluginSetting]; ok {
		typeName = given
	}
	return a.pluginSettings(ctx, role, typeName, "")
}

// pluginSettings returns a plugin's settings, or nil if the plugin is missing. Validation reports a missing plugin.
func (a *api) pluginSettings(ctx context.Context, role abi.Role, typeName, pinned string) []abi.Setting {
	p, _ := a.Builds.Lookup(ctx, a.Config.Query(&pipeline.Stage{Role: role, Type: strings.TrimSpace(typeName), Version: strings.TrimSpace(pinned)}))
	return p.Settings
}

// A fileBody describes a plugin file: the hash and manifest of its last valid content, and why its current content was refused.
type fileBody struct {
	Path     string         `json:"path"`
	Hash     string         `json:"hash,omitempty"`
	Name     string         `json:"name,omitempty"`
	Version  string         `json:"version,omitempty"`
	Provides []providedBody `json:"provides"`
	Error    string         `json:"error,omitempty"`
}

type providedBody struct {
	Role  abi.Role `json:"role"`
	Types []string `json:"types"`
	Doc   string   `json:"doc"`
}

func (a *api) pluginFiles(*request) (any, error) {
	files := []fileBody{}
	for _, f := range a.Plugins.Files() {
		file := fileBody{Path: f.Path, Provides: []providedBody{}}
		if f.Err != nil {
			file.Error = f.Err.Error()
		}
		if m := f.Module; m != nil {
			file.Hash, file.Name, file.Version = m.Hash, m.Manifest.Name, m.Manifest.Version
			for _, p := range m.Manifest.Provides {
				file.Provides = append(file.Provides, providedBody{p.Role, p.Types, p.Doc})
			}
		}
		files = append(files, file)
	}
	return map[string]any{"worker_id": a.Cluster.Self().Name, "files": files}, nil
}
