<!-- A quadruped of Spot's size and weight, from primitive shapes. It collides only with the ground. -->
<mujoco model="quadruped">
  <compiler angle="radian"/>
  <option integrator="implicitfast"/>

  <default>
    <geom solref="0.01 1"/>
    <joint axis="0 1 0" armature="0.02"/>
    <position kp="500" kv="40" inheritrange="1"/>
    <!-- In a class, or a terrain that is included beside it would not collide with it either. -->
    <default class="quadruped">
      <geom type="capsule" contype="1" conaffinity="0"/>
      <default class="hip">
        <joint axis="1 0 0" range="-0.8 0.8"/>
        <geom type="sphere" size="0.06" mass="1.7"/>
      </default>
      <default class="thigh">
        <joint range="-0.9 2.3"/>
        <geom fromto="0 0 0 0 0 -0.3" size="0.036" mass="2.3"/>
      </default>
      <default class="shin">
        <joint range="-2.8 -0.25"/>
        <geom fromto="0 0 0 0 0 -0.32" size="0.018" mass="0.3"/>
      </default>
      <default class="foot">
        <geom type="sphere" pos="0 0 -0.355" size="0.04" mass="0.1"/>
      </default>
    </default>
  </default>

  <worldbody>
    <body name="torso" pos="0 0 0.75" childclass="quadruped">
      <freejoint/>
      <geom type="box" size="0.42 0.11 0.08" mass="32"/>
      <body name="fl_hip" pos="0.3 0.09 0" childclass="hip">
        <joint name="fl_hip"/>
        <geom/>
        <body name="fl_thigh" pos="0 0.08 0" childclass="thigh">
          <joint name="fl_thigh"/>
          <geom/>
          <body name="fl_shin" pos="0 0 -0.32" childclass="shin">
            <joint name="fl_knee"/>
            <geom/>
            <geom class="foot"/>
          </body>
        </body>
      </body>
      <body name="fr_hip" pos="0.3 -0.09 0" childclass="hip">
        <joint name="fr_hip"/>
        <geom/>
        <body name="fr_thigh" pos="0 -0.08 0" childclass="thigh">
          <joint name="fr_thigh"/>
          <geom/>
          <body name="fr_shin" pos="0 0 -0.32" childclass="shin">
            <joint name="fr_knee"/>
            <geom/>
            <geom class="foot"/>
          </body>
        </body>
      </body>
      <body name="hl_hip" pos="-0.3 0.09 0" childclass="hip">
        <joint name="hl_hip"/>
        <geom/>
        <body name="hl_thigh" pos="0 0.08 0" childclass="thigh">
          <joint name="hl_thigh"/>
          <geom/>
          <body name="hl_shin" pos="0 0 -0.32" childclass="shin">
            <joint name="hl_knee"/>
            <geom/>
            <geom class="foot"/>
          </body>
        </body>
      </body>
      <body name="hr_hip" pos="-0.3 -0.09 0" childclass="hip">
        <joint name="hr_hip"/>
        <geom/>
        <body name="hr_thigh" pos="0 -0.08 0" childclass="thigh">
          <joint name="hr_thigh"/>
          <geom/>
          <body name="hr_shin" pos="0 0 -0.32" childclass="shin">
            <joint name="hr_knee"/>
            <geom/>
            <geom class="foot"/>
          </body>
        </body>
      </body>
    </body>
  </worldbody>

  <actuator>
    <position joint="fl_hip"/>
    <position joint="fl_thigh"/>
    <position joint="fl_knee"/>
    <position joint="fr_hip"/>
    <position joint="fr_thigh"/>
    <position joint="fr_knee"/>
    <position joint="hl_hip"/>
    <position joint="hl_thigh"/>
    <position joint="hl_knee"/>
    <position joint="hr_hip"/>
    <position joint="hr_thigh"/>
    <position joint="hr_knee"/>
  </actuator>

  <keyframe>
    <key name="home" qpos="0 0 0.46  1 0 0 0  0 1.04 -1.8  0 1.04 -1.8  0 1.04 -1.8  0 1.04 -1.8"/>
  </keyframe>
</mujoco>
