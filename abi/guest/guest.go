// Package guest is the SDK for writing Ferrule plugins in Go.
//
// A plugin is a main package that calls [Register] from init, built with
//
//	GOOS=wasip1 GOARCH=wasm go build -buildmode=c-shared -o plugin.wasm
//
// Its stages run on one goroutine, and any other waits until the next batch. A record's values
// are valid until the stage's function returns; clone what must live longer.
package guest

import (
	"encoding/binary"
	"errors"

	"github.com/ferrule-connect/ferrule/abi"
)

// A Provider is one transform, predicate, mapper, decoder, sink or source.
type Provider struct {
	Role     abi.Role // abi.Transform when empty
	Types    []string // its name in a config, then its aliases
	Doc      string
	Settings []abi.Setting
	// FillsVariables says that a sink or a source supplies the values of [abi.Settings.Variables].
	FillsVariables bool

	// New makes a stage from settings that the host has checked against Settings.
	// To refuse them, return an [abi.SettingError].
	New func(abi.Settings) (Stage, error)
}

// A Stage is a configured provider.
type Stage struct {
	// Reads and Writes name the parts that the stage uses. The host may leave out the other
	// parts, so their content is undefined. A change to a part that is not in Writes is lost.
	// When both are zero, the stage reads and writes everything; see also [NoParts].
	Reads, Writes abi.Parts
	// Fields, unless it is nil, lists all that the stage uses of the value, and makes the stage several times as fast.
	// The stage must then reach into the value only through these fields. It may still test the value for null,
	// read and change its schema, and replace it whole. The form must be [abi.FormValue] or [abi.FormDocument].
	// To tell a map from a struct, use Kind().Whole(), because each may have an open kind.
	Fields Fields
	// Form is the shape in which the stage gets the key and the value.
	Form abi.Form

	// Apply changes the record, for every role but a predicate. An error fails
	// that record alone; see also [ErrDrop], [ErrRetry] and [Emit].
	Apply func(*abi.Record) error
	// Test decides whether a predicate holds for the record.
	Test func(*abi.Record) (bool, error)

	// [Sink.Stage] and [Source.Stage] set these.
	role   abi.Role
	traits abi.Value
	call   func(question abi.Value) (answer abi.Value)
}

// NoParts is the Reads of a stage that uses no part of a record.
const NoParts abi.Parts = 1 << 7

var (
	// ErrDrop drops the record when Apply returns it. That does not count as a failure.
	ErrDrop = errors.New("dropped")
	// ErrRetry asks the host to try the record again, when a stage's error wraps it,
	// for as long as errors.retry.timeout allows.
	ErrRetry = errors.New("try again")
)

// Register declares the module's name, its version and what it provides. Call it once, from init.
func Register(name, version string, providers ...Provider) {
	self = newModule(name, version, providers)
}

// Emit adds a result after the record that Apply is processing. Each result goes through
// the later stages. Parts that are not in Writes are copied from the current record.
//
// In a stage that has Fields, change the record itself, and call Emit(*record) for each result. That takes the fields
// as they are at that moment. A copy of the record that was made earlier does not keep the fields that it had then.
func Emit(r abi.Record) {
	slots := saveSlots()
	if slots != nil {
		detach(&r)
	}
	batch.emitted = append(batch.emitted, emission{r, slots})
}

// Level is the severity of a log line.
type Level uint32

// The levels.
const (
	Debug Level = iota
	Info
	Warn
	Error
)

// Notice tells the operator something about the stage that is running, in the task's status and metrics. It stays
// until the stage raises another, or an empty one. Each call is counted. Keep the record's content out of the message.
func Notice(message string) { hostNotice(runningStep(), message) }

// CountNotice is counted as a [Notice] is, but changes nothing in the status. It is for what the operator may well have intended.
func CountNotice() { hostCountNotice(runningStep()) }

func runningStep() uint32 {
	if batch.cursor == nil {
		return 0
	}
	return binary.LittleEndian.Uint32(batch.cursor[:])
}

// Log writes a line to the worker's log.
func Log(level Level, message string) { hostLog(uint32(level), message) }
