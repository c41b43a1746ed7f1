package store

import (
	"database/sql"
	"errors"
)

// Stage is how far a session has come.
type Stage int

// The stages.
const (
	Running  Stage = iota
	Ended          // its command has ended
	Outlived       // and survivors have added records since
	Finished       // its supervisor has gone, and the store has all there is
)

// Position is how much of a session's spool the store has. It is committed with the records.
type Position struct {
	SessionID string
	Seq       int64
	Project   string
	Started   string
	Stage     Stage
}

// Position returns a session's position, which is at its start if the store has none.
func (w *Writer) Position(sessionID string) (Position, error) {
	p := Position{SessionID: sessionID}
	err := w.db.QueryRow(`SELECT session_seq, project, started, stage FROM spools WHERE session_id = ?`, sessionID).Scan(&p.Seq, &p.Project, &p.Started, &p.Stage)
	if errors.Is(err, sql.ErrNoRows) {
		err = nil
	}
	return p, err
}

// SetPosition notes how far a session's spool has come.
func (tx *Tx) SetPosition(p Position) {
	tx.exec(`INSERT OR REPLACE INTO spools VALUES (?, ?, ?, ?, ?)`, p.SessionID, p.Seq, p.Project, p.Started, p.Stage)
}

// ForgetPositions drops the positions of ended sessions, but for those with the given ids.
func (tx *Tx) ForgetPositions(keep []string) {
	tx.exec(`DELETE FROM spools WHERE stage > 0 AND session_id NOT IN (SELECT value FROM json_each(?))`, jsonText(keep))
}
