// Command amqp-decoder is the plugin that turns the sections of an AMQP 1.0 message into a record.
// docs/amqp-decoding.md has its tables.
package main

import (
	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/abi/guest"
)

const (
	modeSetting        = "amqp.data.mode"
	formatSetting      = "amqp.header.value.format"
	keySetting         = "amqp.key.extractor"
	annotationsSetting = "amqp.header.annotations"
	showIDSetting      = "amqp.unsupported.type.log.include.message.id"

	modeBase64     = "BASE64"
	modeJSON       = "JSON"
	modeBase64JSON = "BASE64_JSON"
	modeBytes      = "BYTES"
)

var provider = guest.Provider{
	Role:  abi.Decoder,
	Types: []string{"ferrule.AmqpDecoder"},
	Doc:   "Makes a record's key, value and headers from the raw sections of an AMQP 1.0 message.",
	Settings: []abi.Setting{
		{
			Name: modeSetting, Default: modeBase64, Choices: []string{modeBase64, modeJSON, modeBase64JSON, modeBytes},
			Doc: "How a binary body is converted. BASE64 writes it as Base64 text. JSON expects one JSON document in it, and writes that as it is. " +
				"BASE64_JSON expects that document in Base64, in a binary body or a text one. BYTES passes the bytes unchanged, for ByteArrayConverter. " +
				"Every mode but BASE64 writes a map, a list, an array or a sequence as JSON.",
		},
		{
			Name: formatSetting, Default: "BYTES", Choices: []string{"BYTES", "STRING"},
			Doc: "The type of the headers. The default header converter writes BYTES as Base64, and STRING as it is.",
		},
		{
			Name: annotationsSetting, Type: abi.TypeBoolean, Default: "false",
			Doc: "Whether each message annotation becomes a header, named `annotation.` and its own name.",
		},
		{
			Name: keySetting, Type: abi.TypeList, Default: "MESSAGE_ID,SUBJECT,NULL",
			Doc: "Where the key comes from: the first of these that the message has. Choose from MESSAGE_ID, CORRELATION_ID, SUBJECT, `app.` and the name of an application property, UUID (a random one) and NULL (no key).",
		},
		{
			Name: showIDSetting, Type: abi.TypeBoolean, Default: "false",
			Doc: "Whether the error for a message that cannot be converted gives its id.",
		},
	},
	New: newStage,
}

// A reactor module never runs main.
func init() {
	abi.StrictReaders = false // This plugin takes values of any kind, and tells them apart by the zero values.
	guest.Register("amqp-decoder", "1.0.0", provider)
}

func main() {}
