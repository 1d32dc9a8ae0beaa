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
	idSetting         = "message.path.messageId"
	fixedNameSetting  = "message.name"
	missingSetting    = "message.variables.missing"
	lenientSetting    = "message.lenient.conversions"

	defaultVariablesPath = "variables"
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
		{Name: fixedNameSetting, Doc: "One name for all messages. With it, " + nameSetting + " is not used."},
		{
			Name: keySetting, Default: "correlationKey",
			Doc: "JSONPath of the correlation key. Integers and booleans become text. A record fails when it has nothing there, or null.",
		},
		{
			Name: variablesSetting, Default: defaultVariablesPath,
			Doc: "JSONPath of the object to send as variables. A record with null there sends none. Set it empty to never send any.",
		},
		{
			Name: missingSetting, Choices: []string{sendDocument, sendNone, failRecord},
			Doc: "What a record does when the variables' path matches nothing: send its whole value, send no variables, or fail. " +
				"When not given, it sends its whole value, and the task's status says so unless no record seems meant to have variables.",
		},
		{
			Name: timeToLiveSetting, Default: "timeToLive",
			Doc: "JSONPath of the time to live, in milliseconds. The connector's default applies to a record with nothing there, or null, and to all when this is empty.",
		},
		{
			Name: idSetting,
			Doc:  "JSONPath of the id by which Zeebe drops repeats, in place of the record's topic, partition and offset. A record fails when it has nothing there, or null.",
		},
		{
			Name: lenientSetting, Type: abi.TypeBoolean, Default: "false",
			Doc: "Convert matches as the Java connector does: an object, an array or a fraction is printed as a name or key, and a time to live that is no number is ignored.",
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
