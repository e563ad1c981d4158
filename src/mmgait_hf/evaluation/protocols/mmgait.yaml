# The MMGait benchmark: the first normal walk is enrolled, and the other three search for it.
gallery: [NM-01]
probes:
  NM: [NM-02]
  BG: [BG-01]
  CL: [CL-01]
same_view: exclude
