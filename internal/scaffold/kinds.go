package scaffold

import (
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/internal/assets"
)

// Kinds returns the roles that a new plugin can have. The first is the default.
func Kinds() []string {
	return []string{string(abi.Transform), string(abi.Sink), string(abi.Source)}
}

// LanguagesFor returns the languages in which a plugin of that kind can be written.
func LanguagesFor(kind string) []string {
	return slices.DeleteFunc(Languages(), func(language string) bool {
		_, hasKind := projectFiles(kind, language)
		return !hasKind
	})
}

// InputFile returns the name of the file in a new project that `ferrule try` takes.
func InputFile(kind string) string {
	if kind == string(abi.Source) {
		return "responses.jsonl"
	}
	return "records.jsonl"
}

// projectFiles returns the files of a new project. A language's archive has those that only one kind gets in a folder
// named after the kind, and the SDK and the build's files once for all kinds.
func projectFiles(kind, language string) (files []txtar.File, hasKind bool) {
	archive, err := assets.Project(language)
	if err != nil {
		return nil, false
	}
	for _, file := range txtar.Parse(archive).Files {
		folder, rest, _ := strings.Cut(file.Name, "/")
		switch {
		case !slices.Contains(Kinds(), folder):
			files = append(files, file)
		case folder == kind:
			files = append(files, txtar.File{Name: rest, Data: file.Data})
			hasKind = true
		}
	}
	return files, hasKind
}
