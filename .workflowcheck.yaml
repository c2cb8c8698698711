# These range over maps or use caches and pools inside, but what they return depends only on their input.
decls:
  encoding/json.Marshal: false
  encoding/json.Unmarshal: false
  fmt.Sprintf: false
  fmt.Errorf: false
