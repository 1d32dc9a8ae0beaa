package main

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"

	"github.com/spf13/cobra"
)

// previewOutcomes are the API's, in the order in which they are printed.
var previewOutcomes = []string{"same", "changed", "newly_dropped", "newly_kept", "newly_failed", "no_longer_failed"}

type preview struct {
	Name   string `json:"name"`
	Build  build  `json:"build"`
	Stages []struct {
		Stage   string `json:"stage"`
		Serving build  `json:"serving"`
	} `json:"stages"`
	Notes  []string      `json:"notes"`
	Report previewReport `json:"report"`
}

type previewReport struct {
	Sampled  int            `json:"sampled"`
	Compared int            `json:"compared"`
	Stopped  string         `json:"stopped"`
	Outcomes map[string]int `json:"outcomes"`
	Fields   []struct {
		Path    string `json:"path"`
		Change  string `json:"change"`
		Records int    `json:"records"`
	} `json:"fields"`
	MoreFields bool          `json:"more_fields"`
	Serving    previewTotals `json:"serving"`
	Candidate  previewTotals `json:"candidate"`
	Examples   []struct {
		Outcome   string `json:"outcome"`
		Origin    string `json:"origin"`
		Input     string `json:"input"`
		Serving   string `json:"serving"`
		Candidate string `json:"candidate"`
	} `json:"examples"`
}

type previewTotals struct {
	Kept        int   `json:"kept"`
	Dropped     int   `json:"dropped"`
	Failed      int   `json:"failed"`
	Crashed     int   `json:"crashed"`
	Nanoseconds int64 `json:"nanoseconds_per_record"`
}

func pluginPreviewCommand() *cobra.Command {
	var records int
	var showContent bool
	command := &cobra.Command{
		Use:   "preview FILE CONNECTOR",
		Short: "Compare a plugin with the serving build, on a connector's latest records",
		Long: "Run a connector's latest records through the serving build and through FILE, and report how the results differ.\n" +
			"Nothing is sent, committed or registered. The exit status is 1 if FILE fails a record that the serving build does not.",
		Args: func(command *cobra.Command, args []string) error {
			if records < 1 {
				return fmt.Errorf("--records is %d, but must be 1 or more", records)
			}
			return asInUsage(command, args)
		},
	}
	command.Flags().IntVar(&records, "records", 1000, "how many records to compare, up to 10000 for a sink and 1000 for a source")
	command.Flags().BoolVar(&showContent, "show-content", false, "also print a few of the records that differ, and the plugins' errors")
	return withClient(command, func(command *cobra.Command, api *apiClient, args []string) error {
		query := url.Values{"records": {strconv.Itoa(records)}, "show_content": {strconv.FormatBool(showContent)}}
		call := connectorCall(http.MethodPost, args[1], "preview", query)
		if err := attachModule(&call, args[0]); err != nil {
			return err
		}
		var p preview
		if err := api.do(command.Context(), call, &p); err != nil {
			return err
		}
		p.print(command.OutOrStdout())
		return p.Report.verdict(showContent)
	})
}

// verdict returns an error unless every record was compared, and the candidate has failed none of its own.
func (r previewReport) verdict(showContent bool) error {
	var message string
	switch failed := r.Outcomes["newly_failed"]; {
	case r.Stopped != "":
		message = fmt.Sprintf("the preview stopped after %d of %d records: %s", r.Compared, r.Sampled, printable(r.Stopped))
	case failed > 0:
		message = fmt.Sprintf("the candidate fails %d of the records that the serving build does not", failed)
	default:
		return nil
	}
	if !showContent && r.Outcomes["newly_failed"] > 0 {
		message += "; add --show-content to see its errors"
	}
	return errors.New(message)
}

func (p preview) print(out io.Writer) {
	r := p.Report
	printLine(out, "candidate: %v", p.Build)
	for _, s := range p.Stages {
		printLine(out, "serving:   %v, as %s of %s", s.Serving, s.Stage, p.Name)
	}
	for _, note := range p.Notes {
		printLine(out, "note: %s", note)
	}

	rows := [][]string{{"RESULT", "RECORDS"}}
	for _, outcome := range previewOutcomes {
		rows = append(rows, []string{inWords(outcome), strconv.Itoa(r.Outcomes[outcome])})
	}
	fmt.Fprintln(out)
	printTable(out, rows)

	if len(r.Fields) > 0 {
		rows = [][]string{{"FIELD", "CHANGE", "RECORDS"}}
		for _, field := range r.Fields {
			rows = append(rows, []string{field.Path, field.Change, strconv.Itoa(field.Records)})
		}
		fmt.Fprintln(out)
		printTable(out, rows)
	}
	if r.MoreFields {
		printLine(out, "More fields differ than these.")
	}

	fmt.Fprintln(out)
	printTable(out, [][]string{{"BUILD", "KEPT", "DROPPED", "FAILED", "CRASHED", "TIME PER RECORD"}, r.Serving.row("serving"), r.Candidate.row("candidate")})

	for _, e := range r.Examples {
		fmt.Fprintln(out)
		printLine(out, "%s: %s", inWords(e.Outcome), e.Origin)
		printTable(out, [][]string{{"  input", e.Input}, {"  serving", e.Serving}, {"  candidate", e.Candidate}})
	}
}

func (t previewTotals) row(name string) []string {
	took := "-"
	if t.Nanoseconds > 0 {
		took = fmt.Sprintf("%.1f µs", float64(t.Nanoseconds)/1000)
	}
	return []string{name, strconv.Itoa(t.Kept), strconv.Itoa(t.Dropped), strconv.Itoa(t.Failed), strconv.Itoa(t.Crashed), took}
}
