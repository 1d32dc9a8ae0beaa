package rollout

import (
	"fmt"
	"time"
)

// uploadGrace is how long an upload may wait for its end and its deployment. After that, its worker is taken to have died.
const uploadGrace = 10 * time.Minute

// An Upload is one copy of a module in the cluster's topic. It is recorded before its first chunk
// is written and until its last is deleted, so no chunk is ever left that nothing knows of.
type Upload struct {
	Hash string `json:"hash"`
	Size int64  `json:"size"`
	// Offset is one at or before its first chunk.
	Offset  int64       `json:"offset"`
	Started time.Time   `json:"started"`
	Phase   UploadPhase `json:"phase"`
}

// An UploadPhase is a step in the life of an upload.
type UploadPhase string

// The phases, in their order.
const (
	Writing  UploadPhase = "writing"
	Written  UploadPhase = "written" // It is whole, but nothing has used it yet.
	Used     UploadPhase = "used"
	Removing UploadPhase = "removing"
)

// Stored returns the oldest whole upload of a module.
func (s State) Stored(hash string) (id string, found bool) {
	for other, u := range s.Uploads {
		if u.Hash != hash || u.Phase != Written && u.Phase != Used {
			continue
		}
		oldest := s.Uploads[id]
		if !found || u.Started.Before(oldest.Started) || u.Started.Equal(oldest.Started) && other < id {
			id, found = other, true
		}
	}
	return id, found
}

// HasRoom returns an error if a module of that size would take the stored modules past a limit.
func (s State) HasRoom(size, limit int64) error {
	var total int64
	for _, u := range s.Uploads {
		if u.Phase != Removing {
			total += u.Size
		}
	}
	return CheckRoom(total, size, limit)
}

// CheckRoom returns an error if a module of that size does not fit beside those that are stored.
func CheckRoom(stored, size, limit int64) error {
	if stored+size <= limit {
		return nil
	}
	return fmt.Errorf("it has %d bytes, the stored modules have %d, and plugin.storage.max.bytes is %d; raise that, or use `ferrule plugin remove`", size, stored, limit)
}

// SetPhase moves an upload on, unless it is being removed or is gone.
func (s State) SetPhase(id string, phase UploadPhase) bool {
	u, exists := s.Uploads[id]
	if !exists || u.Phase == Removing {
		return false
	}
	u.Phase = phase
	s.Uploads[id] = u
	return true
}

func (s State) tidyUploads(now time.Time) {
	used := s.Uses()
	for id, u := range s.Uploads {
		first, _ := s.Stored(u.Hash)
		isWhole := u.Phase == Written || u.Phase == Used
		switch {
		case id == first && used[u.Hash]:
			s.SetPhase(id, Used)
		case isWhole && id != first, u.Phase == Used, now.Sub(u.Started) > uploadGrace:
			s.SetPhase(id, Removing)
		}
	}
}
