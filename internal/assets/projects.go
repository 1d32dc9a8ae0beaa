package assets

import "embed"

//go:embed projects/*.txtar
var projects embed.FS

// Project returns a txtar archive of the new plugins in that language, with one copy of the SDK.
func Project(language string) ([]byte, error) {
	return projects.ReadFile("projects/" + language + ".txtar")
}
