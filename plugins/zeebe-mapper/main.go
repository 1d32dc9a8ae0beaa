// Command zeebe-mapper is the plugin that turns a record into a Zeebe message.
// docs/jsonpath.md describes its paths, and how their matches are converted.
package main

import (
	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/abi/guest"
)

const (
	nameSetting       = "message.path.messageName"
	keySetting        = "message.path.correlationKey"
	variablesSetting  = "message.path.variables"
	timeToLiveSetting = "message.path.timeToLive"
)

var provider = guest.Provider{
	Role:  abi.Mapper,
	Types: []string{"ferrule.ZeebeMapper"},
	Doc:   "Picks a Zeebe message's name, correlation key, variables and time to live out of a JSON value, by JSONPath.",
	Settings: []abi.Setting{
		{
			Name: nameSetting, Default: "messageName",
			Doc: "JSONPath of the message's name. A record fails when it has nothing there, or null.",
		},
		{
			Name: keySetting, Default: "correlationKey",
			Doc: "JSONPath of the correlation key. Numbers and booleans become text. A record fails when it has nothing there, or null.",
		},
		{
			Name: variablesSetting, Default: "variables",
			Doc: "JSONPath of the object to send as variables. A record with nothing there sends its whole value, and one with null sends none. Set it empty to never send any.",
		},
		{
			Name: timeToLiveSetting, Default: "timeToLive",
			Doc: "JSONPath of the time to live, in milliseconds. The connector's default applies to a record with no number there, and to all when this is empty.",
		},
	},
	New: newStage,
}

// A reactor module never runs main.
func init() {
	abi.StrictReaders = false // This plugin takes values of any kind, and tells them apart by the zero values.
	guest.Register("zeebe-mapper", "1.0.0", provider)
}

func main() {}
