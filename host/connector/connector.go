// Package connector is what a connector implements. A connector moves bytes and
// says what each failure means; the host owns order, retries, offsets and dead letters.
package connector

import (
	"github.com/hashicorp/go-hclog"

	"github.com/ferrule-connect/ferrule/abi"
)

// A Class is one kind of connector.
type Class struct {
	Names    []string // its connector.class, then its aliases
	Doc      string
	Settings []abi.Setting
	// Prefixes start the names of further settings, which the class reads from Config.Prefixed itself.
	Prefixes []string
	// WorkerSettings are those that the class reads from the worker's file, where a connector's author cannot set them.
	WorkerSettings []abi.Setting
	// PluginSetting is the one of Settings that holds the type name of a sink's mapper, which runs after the
	// transforms, or of a source's decoder, which runs before them. That takes its own settings from the connector's config.
	PluginSetting string

	// ForModules says that the class has no name of its own, and serves every sink or source that a Wasm module provides.
	// Names then has its title in the reference. A sink's records have an [abi.Request] as their value.
	ForModules bool

	// One of NewSink and NewSource is set. It checks a config, and connects to nothing.
	// It reports each bad setting as an [abi.SettingError], joined with errors.Join.
	NewSink   func(Config) (Sink, error)
	NewSource func(Config) (Source, error)
}

// Role returns [abi.Sink] or [abi.Source].
func (c Class) Role() abi.Role {
	if c.NewSource != nil {
		return abi.Source
	}
	return abi.Sink
}

// Config is one connector's config.
type Config struct {
	Name     string
	Settings abi.Settings      // those that the class declares, checked and typed
	Worker   abi.Settings      // the same for its WorkerSettings
	Prefixed map[string]string // the settings that start with one of the class's Prefixes
	// Warn reports something about a setting that does not stop the connector.
	Warn func(setting, message string)
	// SetVariables gives a class that is ForModules the means to pass the config's variables to its plugin.
	SetVariables func([]abi.Variable)
	// AllowsLinkLocal says that the worker lets a connector's requests go to link-local addresses.
	AllowsLinkLocal bool
	// IsFromProvider reports whether a config provider has filled in a part of a setting.
	IsFromProvider func(setting string) bool
	// DryRun says that the messages are only to be printed.
	DryRun bool
	// MaxRecordBytes is the worker's limit, past which a source need not keep what it reads.
	MaxRecordBytes int
	// MaxDepth is its limit on nesting.
	MaxDepth      int
	HasTransforms bool
	// TokenFiles are the files that the worker lets a connector send to Kafka as a token.
	TokenFiles []string

	// Topics are those that a sink names, which are none when it has a pattern.
	Topics []string
	// Brokers are the bootstrap servers that a sink reads from, and Reads reports whether it reads a topic there.
	Brokers []string
	Reads   func(topic string) bool
}

// A Task is one of the connector's tasks.
type Task struct {
	ID int
	// Count is how many tasks the connector has. It is set for a running task.
	Count int
	Log   hclog.Logger
	// Retrying, if set, is to be told of failures that a client retries by itself. They explain a write that gets no answer.
	Retrying func(error)
	// Notice shows a message in the task's status, in place of the last one from the same source. It is set for a running task.
	Notice func(source, message string)
	// Plugins is for a class that is ForModules.
	Plugins Plugins
}
