# FORWARD fairgenml.learners
