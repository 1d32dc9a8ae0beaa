package abi

// Verdict is a guest's answer for one record.
type Verdict uint8

// The verdicts.
const (
	Unchanged Verdict = iota
	Replaced
	Dropped
	Failed
	FailedForNow // worth another try, for as long as errors.retry.timeout allows
)

// Where the fields of a batch's head are, in bytes. Each is a 32-bit number.
const (
	BatchCursorRecord = 4 * iota
	BatchCursorStep
	BatchFlags
	BatchStepCount
	BatchRecordCount
	BatchSchemasAt
	BatchSteps
)

// FlagForgetSchemas in a batch's flags tells the guest to call [Codec.Reset] before it reads on.
const FlagForgetSchemas = 1
