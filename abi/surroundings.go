package abi

// SurroundingsSetting is the key under which the host adds the [Surroundings] to the settings of a sink or a source.
const SurroundingsSetting = "ferrule.surroundings"

// Surroundings are what a sink or a source may know of the connector's settings that the host reads.
type Surroundings struct {
	// ToleratesErrors says that a record's error does not fail the task, because errors.tolerance is all.
	ToleratesErrors bool
	// GuessesHeaderTypes says that the header converter is SimpleHeaderConverter, which reads the texts 1.0 and 001 as the number 1.
	GuessesHeaderTypes bool
}

// Encode returns the surroundings as a value.
func (s Surroundings) Encode() Value {
	return Map(String("tolerates_errors"), Bool(s.ToleratesErrors), String("guesses_header_types"), Bool(s.GuessesHeaderTypes))
}

// Surroundings returns those of a sink or a source.
func (s Settings) Surroundings() Surroundings {
	v := Value(s).Field(SurroundingsSetting)
	return Surroundings{ToleratesErrors: v.Field("tolerates_errors").Bool(), GuessesHeaderTypes: v.Field("guesses_header_types").Bool()}
}
