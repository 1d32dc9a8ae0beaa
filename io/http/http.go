// Package http does the I/O for the sinks and sources that are Wasm modules. docs/connectors.md describes it.
//
//	sink:    records -> [ encode ] -> requests -> send -> response -> [ judge ] -> an outcome for each record
//	source:  offset -> [ next ] -> request -> send -> response -> [ parse ] -> records, and the next offset
package http

import (
	"slices"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/internal/httpapi"
)

const inFlightSetting = "max.in.flight.requests"

// Connectors returns the two classes that serve modules.
func Connectors() []connector.Class {
	return []connector.Class{
		{
			Names: []string{"Every sink or source that is a plugin"}, ForModules: true, NewSink: newSink, Prefixes: httpapi.Prefixes,
			Doc: "The host reads these, and the plugin never sees them. Give trust and key stores under `http.ssl.` or `elastic.https.ssl.`, by the names that Kafka's clients have under `ssl.`.",
			Settings: append(slices.Clone(httpapi.Settings), abi.Setting{
				Name: inFlightSetting, Type: abi.TypeInt, Min: 1, Max: 1024,
				Doc: "The most requests that a sink's task has open at once. A key never has more than one. When not given, 1, or 5 with `" + httpapi.NodesSetting + "`.",
			}),
		},
		{Names: []string{"Every source that is a plugin"}, ForModules: true, NewSource: newSource, Prefixes: httpapi.Prefixes, Settings: httpapi.Settings},
	}
}

// parseAPI reads the settings that sinks and sources share.
func parseAPI(c connector.Config) (*httpapi.Config, error) {
	api, problems := httpapi.Parse(c.Settings, c.Prefixed)
	api.AllowsLinkLocal = c.AllowsLinkLocal
	api.PathIsSecret = c.IsFromProvider(api.URLSetting)
	c.SetVariables(api.Variables)
	return api, problems.Hand("", c.Warn)
}
