package rollout

import "testing"

func TestVersionsThatHaveNoOrder(t *testing.T) {
	for name, script := range map[string]string{
		"a pin chooses":             "start w M@2024.01.05 M@2024.02.01; config c m=M@2024.01.05; is c M@2024.01.05",
		"nothing else does":         "start w M@2024.01.05 M@2024.02.01; config c m=M; fails neither version is higher",
		"not between two of a name": "start w M@red M@red+other M@blue; config c m=M@red; fails in the same version",
	} {
		t.Run(name, func(t *testing.T) { newWorld(t).run(script) })
	}
}
