package arangotest

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

type object = map[string]any

func answer(w http.ResponseWriter, code int, body any) {
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(body) // The client may have disconnected.
}

func fail(w http.ResponseWriter, code int) {
	answer(w, code, object{"error": true, "code": code, "errorMessage": http.StatusText(code)})
}

// guard rejects requests without a superuser token, and serves the others one at a time.
func (c *Cluster) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		token, ok := strings.CutPrefix(r.Header.Get("Authorization"), "bearer ")
		if !ok || !superuser(token) {
			fail(w, http.StatusUnauthorized)
			return
		}
		c.With(func(*State) { next.ServeHTTP(w, r) })
	})
}

func superuser(token string) bool {
	parts := strings.Split(token, ".")
	if len(parts) != 3 {
		return false
	}
	var header, claims object
	for i, into := range []*object{&header, &claims} {
		if text, err := base64.RawURLEncoding.DecodeString(parts[i]); err != nil || json.Unmarshal(text, into) != nil {
			return false
		}
	}
	mac := hmac.New(sha256.New, []byte(Secret))
	mac.Write([]byte(parts[0] + "." + parts[1]))
	expiry, expires := claims["exp"].(float64)
	return parts[2] == base64.RawURLEncoding.EncodeToString(mac.Sum(nil)) && header["alg"] == "HS256" && header["typ"] == "JWT" &&
		claims["iss"] == "arangodb" && claims["server_id"] != nil &&
		claims["preferred_username"] == nil && (!expires || int64(expiry) > time.Now().Unix())
}

func (s *State) coordinator() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /_admin/cluster/health", s.health)
	mux.HandleFunc("POST /_admin/cluster/cleanOutServer", s.cleanOut)
	mux.HandleFunc("GET /_admin/cluster/queryAgencyJob", s.query)
	mux.HandleFunc("POST /_admin/cluster/cancelAgencyJob", s.cancel)
	mux.HandleFunc("POST /_admin/cluster/removeServer", s.remove)
	mux.HandleFunc("GET /_db/{database}/_admin/cluster/shardDistribution", s.distribution)
	mux.HandleFunc("GET /_admin/cluster/numberOfServers", func(w http.ResponseWriter, _ *http.Request) {
		answer(w, http.StatusOK, object{"numberOfDBServers": nil, "cleanedServers": append([]string{}, s.Cleaned...)})
	})
	mux.HandleFunc("GET /_admin/cluster/maintenance", func(w http.ResponseWriter, _ *http.Request) {
		answer(w, http.StatusOK, map[bool]object{true: {"result": "Maintenance"}, false: {"error": false}}[s.Maintenance])
	})
	mux.HandleFunc("GET /_api/database", func(w http.ResponseWriter, _ *http.Request) {
		answer(w, http.StatusOK, object{"result": []string{"_system", "shop #1"}})
	})
	mux.HandleFunc("GET /_db/{database}/_api/collection/{name}/properties", func(w http.ResponseWriter, r *http.Request) {
		var factor any
		for _, shard := range s.Shards {
			if shard.Database == r.PathValue("database") && shard.Collection == r.PathValue("name") {
				factor = map[bool]any{true: "satellite", false: len(shard.Plan)}[shard.Satellite]
			}
		}
		answer(w, http.StatusOK, object{"replicationFactor": factor})
	})
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) { fail(w, http.StatusBadRequest) })
	return mux
}

func (s *State) deletable(server *Server) bool {
	return server.Role == "DBServer" && server.Status == "FAILED" && !s.Holds(server.ID)
}

func (s *State) health(w http.ResponseWriter, _ *http.Request) {
	if s.Running {
		s.Supervise()
	}
	health := object{}
	for _, server := range s.Servers {
		entry := object{
			"Role": server.Role, "Status": server.Status, "Endpoint": server.Endpoint,
			"CanBeDeleted": s.deletable(server), "Engine": "rocksdb",
		}
		health[server.ID] = entry
		if server.ShortName != "" {
			entry["ShortName"] = server.ShortName
		}
	}
	answer(w, http.StatusOK, object{"ClusterId": "cluster-1", "Health": health})
}

// cleanOut queues a new job on every request, without checking it, as the real server does.
func (s *State) cleanOut(w http.ResponseWriter, r *http.Request) {
	var body struct{ Server string }
	if json.NewDecoder(r.Body).Decode(&body) != nil {
		fail(w, http.StatusBadRequest)
		return
	}
	job := &Job{ID: strconv.Itoa(6010042 + len(s.Jobs)), Server: body.Server, Status: "ToDo"}
	s.Jobs = append(s.Jobs, job)
	if s.LoseAnswer {
		s.LoseAnswer = false
		panic(http.ErrAbortHandler)
	}
	answer(w, http.StatusAccepted, object{"error": false, "id": job.ID})
}

func (s *State) job(id string) *Job {
	i := slices.IndexFunc(s.Jobs, func(job *Job) bool { return job.ID == id && !job.Pruned })
	if i >= 0 {
		return s.Jobs[i]
	}
	return nil
}

func (s *State) query(w http.ResponseWriter, r *http.Request) {
	switch job := s.job(r.FormValue("id")); {
	case job == nil && s.Nested:
		answer(w, http.StatusOK, object{"job": nil, "errorMsg": "Did not find job."})
	case job == nil:
		fail(w, http.StatusNotFound)
	case s.Nested:
		answer(w, http.StatusOK, object{
			"error": false, "id": job.ID, "status": job.Status, "job": object{"server": job.Server, "reason": job.Reason},
		})
	default:
		answer(w, http.StatusOK, object{"error": false, "job": job.ID, "status": job.Status, "server": job.Server, "reason": job.Reason})
	}
}

func (s *State) cancel(w http.ResponseWriter, r *http.Request) {
	var body struct{ ID string }
	_ = json.NewDecoder(r.Body).Decode(&body) // An unreadable body leaves the ID empty, which matches no job.
	switch job := s.job(body.ID); {
	case job == nil:
		fail(w, http.StatusNotFound)
	case !job.open():
		fail(w, http.StatusBadRequest)
	default:
		job.Canceled = true
		answer(w, http.StatusOK, object{"error": false, "job": job.ID, "status": "aborted"})
	}
}

func (s *State) remove(w http.ResponseWriter, r *http.Request) {
	var id string
	_ = json.NewDecoder(r.Body).Decode(&id) // An unreadable body leaves the ID empty, which matches no server.
	switch server := s.Server(id); {
	case server == nil:
		fail(w, http.StatusNotFound)
	case !s.deletable(server):
		fail(w, http.StatusPreconditionFailed)
	default:
		s.Servers = slices.DeleteFunc(s.Servers, func(other *Server) bool { return other == server })
	}
}

func (s *State) distribution(w http.ResponseWriter, r *http.Request) {
	if r.PathValue("database") == s.Unreadable {
		fail(w, http.StatusServiceUnavailable)
		return
	}
	results := map[string]map[string]object{}
	for _, shard := range s.Shards {
		if shard.Database != r.PathValue("database") {
			continue
		}
		if results[shard.Collection] == nil {
			results[shard.Collection] = map[string]object{"Plan": {}, "Current": {}}
		}
		for part, ids := range map[string][]string{"Plan": shard.Plan, "Current": shard.Current} {
			var names []string
			for _, id := range ids {
				names = append(names, s.Server(id).ShortName)
			}
			results[shard.Collection][part][shard.Name] = object{"leader": names[0], "followers": names[1:]}
		}
	}
	answer(w, http.StatusOK, object{"results": results})
}

func (s *State) agent(self *Server) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		pool, open := object{}, map[string]object{"ToDo": {}, "Pending": {}}
		for n := range 3 {
			pool[Agent(n)] = s.Server(Agent(n)).Endpoint
		}
		for _, job := range s.Jobs {
			if job.open() {
				open[job.Status][job.ID] = object{"type": "cleanOutServer", "server": job.Server}
				open[job.Status][job.ID+"-0"] = object{"type": "moveShard", "fromServer": job.Server}
			}
		}
		switch {
		case self.Status != "GOOD":
			panic(http.ErrAbortHandler)
		case r.URL.Path == "/_api/agency/config":
			answer(w, http.StatusOK, object{
				"leaderId": s.Leader, "commitIndex": self.Commit, "configuration": object{"id": self.ID, "pool": pool},
			})
		case r.URL.Path != "/_api/agency/read" || r.Method != http.MethodPost:
			fail(w, http.StatusMethodNotAllowed)
		case s.Leader == "":
			answer(w, http.StatusServiceUnavailable, object{"message": "No leader"})
		case s.Leader != self.ID:
			http.Redirect(w, r, strings.Replace(s.Server(s.Leader).Endpoint, "tcp", "http", 1)+r.URL.Path, http.StatusTemporaryRedirect)
		default:
			answer(w, http.StatusOK, []object{{"arango": object{"Target": open}}})
		}
	})
}
