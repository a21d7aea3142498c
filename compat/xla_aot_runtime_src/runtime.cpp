// Ingot's objects need no runtime, and their base class is all in its header. The library exists for link
// lines that name it.
extern "C" const char ingot_tf_xla_runtime[] = "Ingot";
