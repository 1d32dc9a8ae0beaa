package main

import (
	"slices"
	"strconv"
	"strings"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/abi/guest"
)

// The types of errors that the judge tells apart.
const (
	blocked         = "cluster_block_exception"
	indexNotFound   = "index_not_found_exception"
	illegalArgument = "illegal_argument_exception"
)

const urlAdvice = "check that connection.url is the cluster's own URL, with no index in its path"

// outages are the errors that end when an operator has seen to the cluster, whichever status they come with.
// validation_exception is what a cluster answers that may have no more shards.
var outages = []string{blocked, "index_closed_exception", "validation_exception"}

// malformations are the errors that behavior.on.malformed.documents is about.
var malformations = []string{
	"mapper_parsing_exception", "document_parsing_exception", "strict_dynamic_mapping_exception", "action_request_validation_exception", illegalArgument,
}

// setupFaults are the illegal arguments that every document of an index would get. Only their reasons tell them from a document's own.
var setupFaults = []struct{ reasonStart, advice string }{
	{"no write index is defined for alias", "the alias has no write index; give it one"},
	{"pipeline with id [", "the index's ingest pipeline does not exist; create it"},
	{"only write ops with an op_type of create", "the target is a data stream; set " + streamTypeSetting + " and " + streamDatasetSetting + ", or " + resourceUsageSetting + "=DATASTREAM"},
}

// A judge gives each record of a bulk its outcome.
type judge struct {
	malformed        string // what to do with a malformed document
	hasVersionHeader bool
}

func (j *judge) judge(response *abi.Response, judgements []abi.Judgement) {
	if abi.OutcomeOf(response.Status) != abi.Done {
		outcome, message := judgeWholeBulk(response)
		judgeAll(judgements, outcome, message)
		return
	}
	if !j.judgeItems(field(response.Document, "items", abi.KindArray), judgements) {
		judgeAll(judgements, abi.Fatal, "the response does not have a status for each of the bulk's "+strconv.Itoa(len(judgements))+" actions; "+urlAdvice)
	}
}

func judgeAll(judgements []abi.Judgement, outcome abi.Outcome, message string) {
	for i := range judgements {
		judgements[i].Outcome = outcome
		judgements[i].Message = message
	}
}

// judgeWholeBulk judges a response that is no success. It blames the records only for what a record can cause.
func judgeWholeBulk(response *abi.Response) (abi.Outcome, string) {
	kind := failureIn(response.Document).kind
	switch outcome := abi.OutcomeOf(response.Status); {
	case kind == blocked:
		return abi.Temporary, "the cluster is blocked (" + blocked + ")"
	case outcome == abi.Temporary:
		return outcome, kind
	case outcome == abi.Fatal:
		return outcome, "" // The host has advice on the login.
	case response.Status == 413:
		return abi.Refused, "the document is larger than the server's http.max_content_length"
	case response.Status == 400 && kind != "" && kind != illegalArgument:
		return abi.Refused, "the server cannot read the document (" + kind + ")"
	default:
		return abi.Fatal, "the server takes no bulk here; " + urlAdvice
	}
}

// judgeItems reports whether the items match the judgements.
func (j *judge) judgeItems(items abi.Value, judgements []abi.Judgement) bool {
	if items.Len() != len(judgements) {
		return false
	}
	skipped := map[string]int{} // by the error's type
	overtaken := 0
	next := 0
	for value := range items.Items() {
		it, isValid := readItem(value)
		if !isValid {
			return false
		}
		judgement := &judgements[next]
		next++
		outcome, advice := j.judgeItem(it, j.mayBeRepeat(it, judgement))
		switch {
		case outcome == abi.Done && it.status == 409:
			overtaken++
		case outcome == abi.Done:
		case outcome == abi.Refused && j.malformed != fail && slices.Contains(malformations, it.failure.kind):
			skipped[it.failure.kind]++
		default:
			judgement.Outcome = outcome
			judgement.Message = it.String() + "; " + advice
		}
	}
	j.log(skipped, overtaken)
	return true
}

func (j *judge) log(skipped map[string]int, overtaken int) {
	level := guest.Debug
	if j.malformed == warn {
		level = guest.Warn
	}
	for kind, count := range skipped {
		guest.Log(level, "skipped "+strconv.Itoa(count)+" malformed documents ("+kind+"), as "+malformedSetting+" asks")
	}
	if overtaken > 0 {
		guest.Log(guest.Info, "took "+strconv.Itoa(overtaken)+" records for repeats, because the index has later versions of their documents")
	}
}

// mayBeRepeat reports whether an item that has a conflict may have lost to a later record of its own partition.
// A version that the partition had not reached when the task started is another partition's.
func (j *judge) mayBeRepeat(it item, judgement *abi.Judgement) bool {
	if it.status != 409 || judgement.SentBelow == 0 || j.hasVersionHeader || it.op == opCreate {
		return judgement.MayRepeat
	}
	// The reason starts with the id, which may hold any text.
	const before = "current version ["
	start := strings.LastIndex(it.failure.reason, before)
	if start < 0 {
		return true
	}
	digits, _, _ := strings.Cut(it.failure.reason[start+len(before):], "]")
	version, err := strconv.ParseInt(digits, 10, 64)
	return err != nil || version < judgement.SentBelow
}

func (j *judge) judgeItem(it item, mayRepeat bool) (_ abi.Outcome, advice string) {
	kind := it.failure.kind
	switch byStatus := abi.OutcomeOf(it.status); {
	case byStatus == abi.Done && kind == "":
		return abi.Done, ""
	case it.op == opDelete && it.status == 404 && (kind == "" || kind == indexNotFound && !isMissingAlias(it.failure)):
		return abi.Done, "" // There is nothing to delete.
	case slices.Contains(outages, kind):
		return abi.Temporary, "the index is blocked or closed, or the cluster has no room for it"
	case byStatus == abi.Temporary:
		return abi.Temporary, "the cluster is overloaded or lacks a shard"
	case it.status == 401 || it.status == 403:
		return abi.Fatal, "give the login the rights to write to the index, and to create it"
	case kind == indexNotFound:
		return abi.Fatal, "create the index or the alias, which the server does not do by itself"
	case it.status == 409:
		return j.judgeConflict(it.op, mayRepeat)
	case byStatus != abi.Refused:
		return abi.Fatal, urlAdvice
	}
	for _, fault := range setupFaults {
		if kind == illegalArgument && strings.HasPrefix(it.failure.reason, fault.reasonStart) {
			return abi.Fatal, fault.advice
		}
	}
	return abi.Refused, "compare the document with the index's name and mapping"
}

func isMissingAlias(f failure) bool { return strings.Contains(f.reason, "[require_alias]") }

// judgeConflict judges a write that the server has left out, because of what the index has under its id.
func (j *judge) judgeConflict(op string, mayRepeat bool) (_ abi.Outcome, advice string) {
	switch {
	case op == opUpdate:
		return abi.Temporary, "other writers keep changing the document"
	case mayRepeat:
		return abi.Done, ""
	case op == opCreate:
		return abi.Refused, "the data stream already has a document with this id; if keys repeat, set " + ignoreKeySetting + "=true"
	case j.hasVersionHeader:
		return abi.Refused, "the index has a later version than the one in the header of " + versionHeaderSetting + "; to pass over such records, set errors.tolerance=all"
	default:
		return abi.Refused, "the index has a version above this record's offset, so its key has moved to another partition, or two topics share the index; " +
			"give versions in " + versionHeaderSetting + ", or set " + writeMethodSetting + "=UPSERT"
	}
}
