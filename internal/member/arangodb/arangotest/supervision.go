package arangotest

import "slices"

// Supervise advances the cluster's jobs by one step. Current lags one step behind Plan, so a job finishes before its
// server is empty.
func (s *State) Supervise() {
	if s.Maintenance {
		return
	}
	for _, shard := range s.Shards {
		shard.Current = slices.Clone(shard.Plan)
		if shard.Satellite {
			shard.Plan = slices.DeleteFunc(shard.Plan, func(id string) bool { return slices.Contains(s.Cleaned, id) })
		}
	}
	for _, id := range s.Cleaned {
		server := s.Server(id)
		if server != nil && s.Stopped != nil && s.Stopped(server) {
			server.Status = "FAILED"
		}
	}
	for _, job := range s.Jobs {
		switch {
		case job.open() && job.Canceled:
			job.Status, job.Reason = "Failed", "job aborted"
		case job.Status == "ToDo":
			s.begin(job)
		case job.Status == "Pending" && s.Broken:
			job.Status, job.Reason = "Failed", "child job failed"
		case job.Status == "Pending" && !s.Slow:
			s.finish(job)
		}
	}
}

func (s *State) pending(id string) bool {
	return slices.ContainsFunc(s.Jobs, func(job *Job) bool { return job.Server == id && job.Status == "Pending" })
}

func (s *State) available(except string) (ids []string) {
	for _, server := range s.Servers {
		id := server.ID
		if server.Role == "DBServer" && server.Status != "FAILED" && id != except && !slices.Contains(s.Cleaned, id) && !s.pending(id) {
			ids = append(ids, id)
		}
	}
	return ids
}

func (s *State) begin(job *Job) {
	server, rest := s.Server(job.Server), len(s.available(job.Server))
	switch {
	case server == nil || server.Status == "FAILED" || slices.Contains(s.Cleaned, job.Server):
		job.Status, job.Reason = "Failed", "server must not be cleaned or failed"
	case server.Status != "GOOD" || s.pending(job.Server):
	case rest == 0 || slices.ContainsFunc(s.Shards, func(shard *Shard) bool { return !shard.Satellite && len(shard.Plan) > rest }):
		job.Status, job.Reason = "Failed", "server cannot be cleaned out"
	default:
		job.Status = "Pending"
	}
}

func (s *State) finish(job *Job) {
	for _, shard := range s.Shards {
		at := slices.Index(shard.Plan, job.Server)
		free := slices.DeleteFunc(s.available(job.Server), func(id string) bool { return slices.Contains(shard.Plan, id) })
		if at >= 0 && !shard.Satellite && len(free) > 0 {
			shard.Plan[at] = free[0]
		}
	}
	job.Status, s.Cleaned = "Finished", append(s.Cleaned, job.Server)
}
