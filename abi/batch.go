package abi

// Verdict is a guest's answer for one record.
type Verdict uint8

// The verdicts.
const (
	Unchanged Verdict = iota
	Replaced
	Dropped
	Failed
	FailedForNow // a temporary failure, which is retried for as long as errors.retry.timeout allows
	Waiting      // for a lookup; the host fetches its key, and sends the record again
)

// These are the byte offsets of the fields in a batch's header. Each field is a 32-bit number.
const (
	BatchCursorRecord = 4 * iota
	BatchCursorStep
	BatchFlags
	BatchStepCount
	BatchRecordCount
	BatchSchemasAt
	BatchSteps
)

// These are a batch's flags.
const (
	// FlagForgetSchemas tells the guest to call [Codec.Reset] before it reads the batch.
	FlagForgetSchemas = 1 << iota
	// FlagOneTopic says that all of the records have the same topic, so the guest need read only the first.
	FlagOneTopic
)
