gallery: [nm-01, nm-02, nm-03, nm-04]
probes:
  NM: [nm-05, nm-06]
  BG: [bg-01, bg-02]
  CL: [cl-01, cl-02]
same_view: exclude
