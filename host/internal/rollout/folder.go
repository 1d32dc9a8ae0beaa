package rollout

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"
)

// maxAbsentHolders bounds how many workers that have left the cluster a deployment remembers.
const maxAbsentHolders = 32

// copyWindow is how long one change may take to reach every worker's folder.
const copyWindow = 5 * time.Minute

// absent is the holder's name for a file that a worker had before it restarted, and has no longer.
const absent = ""

// A Holder is one worker's file of a build.
type Holder struct {
	Path string `json:"path"`
	// Ties holds, by type, the worker's other file that provides it in the same version.
	Ties map[string]string `json:"ties,omitempty"`
	// IsUnordered says that those files have other versions, which are neither higher nor lower. So a pin can choose.
	IsUnordered bool `json:"isUnordered,omitempty"`
}

// A Folder is what one worker has in plugin.path.
type Folder struct {
	Worker     string
	Standalone bool
	Files      []File
	// Deleted lists the builds whose files were deleted or overwritten while the worker ran.
	Deleted []Build
}

// A File is a module in a folder.
type File struct {
	Module
	Path string
	// Changed says that it was written while the worker ran, and has not been deployed since.
	Changed bool
}

// Sync makes the catalog agree with a worker's folders. members are the names of the cluster's workers.
func (c Catalog) Sync(folder Folder, members []string, now time.Time) {
	// The highest version goes last, so that it serves when several files arrive together.
	files := slices.SortedFunc(slices.Values(folder.Files), func(a, b File) int {
		return cmp.Or(compareVersions(a.Build, b.Build), cmp.Compare(a.Path, b.Path))
	})
	for _, file := range files {
		c.add(folder, file, now)
	}
	for _, d := range c.Sorted() {
		_, hadIt := d.Holders[folder.Worker]
		hasIt := slices.ContainsFunc(files, func(f File) bool { return f.Build == d.Build })
		if hadIt && !hasIt {
			c.drop(folder, d, members)
		}
	}
}

func (c Catalog) add(folder Folder, file File, now time.Time) {
	id := DeploymentID(file.Build, nil)
	d, known := c[id]
	if !known || file.Changed && !c.isLateCopy(folder, d, now) {
		d.Module, d.At = file.Module, c.after(now)
		d.Cause, d.OutrankedBy = folder.cause(file), folder.outranking(file)
	}
	holders := map[string]Holder{}
	maps.Copy(holders, d.Holders)
	ties := folder.ties(file)
	holders[folder.Worker] = Holder{Path: file.Path, Ties: ties, IsUnordered: len(ties) > 0 && !folder.hasTwin(file)}
	d.Holders = holders
	c[id] = d
}

// isLateCopy reports whether a worker's folder is only catching up with a change that another's has just had, as when a
// volume is updated on each in turn. That is one deployment, and its last copy must not undo a push that came in between.
func (c Catalog) isLateCopy(folder Folder, d Deployment, now time.Time) bool {
	replacesOlder := slices.ContainsFunc(folder.Deleted, func(build Build) bool {
		old, known := c[DeploymentID(build, nil)]
		return known && old.At.Before(d.At) && len(old.sharedTypes(d.Module)) > 0
	})
	return d.Cause == Changed && now.Sub(d.At) < copyWindow && replacesOlder
}

// drop takes a worker off a deployment's holders. Only a deliberate deletion withdraws the build: in a cluster,
// a worker that restarts with an empty folder must not make new connectors fall back to a lower one.
func (c Catalog) drop(folder Folder, d Deployment, members []string) {
	if folder.Standalone || slices.Contains(folder.Deleted, d.Build) {
		d.Holders = d.holdersAmong(members)
	} else {
		d.Holders = maps.Clone(d.Holders)
		d.Holders[absent] = d.Holders[folder.Worker]
	}
	delete(d.Holders, folder.Worker)
	c[d.ID()] = d
	if len(d.Holders) == 0 && !d.WasPushed {
		delete(c, d.ID())
	}
}

func (f Folder) cause(file File) Cause {
	switch {
	case file.Changed:
		return Changed
	case f.Standalone:
		return FoundAlone
	default:
		return Found
	}
}

func (f Folder) outranking(file File) (hashes []string) {
	for _, other := range f.Files {
		if compareVersions(other.Build, file.Build) > 0 && len(other.sharedTypes(file.Module)) > 0 {
			hashes = append(hashes, other.Build.Hash)
		}
	}
	return hashes
}

func (f Folder) ties(file File) (ties map[string]string) {
	for _, other := range f.Files {
		if other.Build.Hash == file.Build.Hash || compareVersions(other.Build, file.Build) != 0 {
			continue
		}
		for _, name := range file.sharedTypes(other.Module) {
			if ties == nil {
				ties = map[string]string{}
			}
			ties[name] = other.Path
		}
	}
	return ties
}

// hasTwin reports whether another build provides one of the file's types, and spells its version in the same way.
func (f Folder) hasTwin(file File) bool {
	return slices.ContainsFunc(f.Files, func(other File) bool {
		return other.Build.Hash != file.Build.Hash && other.Build.Version == file.Build.Version && len(file.sharedTypes(other.Module)) > 0
	})
}

// tie returns an error if no folder says whether this build or another of its version is meant for a stage.
func (d Deployment) tie(s Stage) (err error) {
	if d.Cause == Pushed {
		return nil
	}
	for _, worker := range slices.Sorted(maps.Keys(d.Holders)) {
		holder := d.Holders[worker]
		other := cmp.Or(holder.Ties[s.Type], holder.Ties[s.BundledType])
		if other == "" || holder.IsUnordered && s.Pin != "" {
			return nil
		}
		if holder.IsUnordered {
			err = fmt.Errorf("both %s and %s provide %s, and neither version is higher; remove one, pin one with plugin.version, or use versions such as 1.2.3", other, holder.Path, s.Type)
			continue
		}
		err = fmt.Errorf("both %s and %s provide %s in the same version; remove one, or give one a higher version", other, holder.Path, s.Type)
	}
	return err
}

func (d Deployment) holdersAmong(members []string) map[string]Holder {
	holders := maps.Clone(d.Holders)
	maps.DeleteFunc(holders, func(worker string, _ Holder) bool { return !slices.Contains(members, worker) })
	return holders
}

func (d Deployment) liveHolders(members []string) []string {
	return slices.Sorted(maps.Keys(d.holdersAmong(members)))
}
